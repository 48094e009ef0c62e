"""Forecasters without a network. Each is one small module."""
