"""Turns detections into tracks: the motion filter, association, and each track's life."""
