"""Teams, the schedule and the sizes of things, as plain data. NumPy only."""
