"""Exporters: each writes a campaign in the form that another tool reads."""
