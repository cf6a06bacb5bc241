"""Holding new source to what a campaign has established, and two campaigns to each other."""
