"""The optimisation problems, and the outer loop that they share."""
