"""One self-contained page about a campaign."""
