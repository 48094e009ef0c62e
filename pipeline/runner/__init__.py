"""Hands each stage's output to the next: for one frame, for a whole source, and for a folder of clips."""
