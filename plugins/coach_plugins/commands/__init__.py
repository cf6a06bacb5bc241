"""Commands that plugins add. Each module imports what it needs only when it runs."""
