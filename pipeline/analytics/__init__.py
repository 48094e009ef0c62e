"""Zones, lines and early warnings."""
