"""Finding people: the built-in top-view network, Ultralytics models, and stored detections."""
