"""The losses that are a sum over the classes, so that each class can step alone."""
