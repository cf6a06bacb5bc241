"""The confined processes in which scenarios are played."""
