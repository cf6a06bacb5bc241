"""Planners: each module here is a plugin that turns a diagnosis into interventions."""
