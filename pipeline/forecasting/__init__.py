"""Forecasters: one streaming front end, and the models that plug into it."""
