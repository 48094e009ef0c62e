"""Weights files, and running a network on a device."""
