"""Draws tracks and forecast distributions on a frame."""
