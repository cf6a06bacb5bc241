"""Classifiers: each plugin here gives its evidence of why a guard has not gone one way."""
