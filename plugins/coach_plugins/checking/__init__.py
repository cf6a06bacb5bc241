"""Holding new source to what a campaign has established."""
