"""Finding the ground plane: from measurements, from a file, or from the people in view."""
