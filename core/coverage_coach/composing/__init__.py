"""Finding, choosing, calling and checking plugins."""
