"""The tournament for several labels a row, with the pairwise rank loss."""
