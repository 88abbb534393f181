"""Before the first pass: survey the data, and shuffle its rows into slabs."""
