"""Random numbers that do not depend on how the rows are chunked."""

import numpy as np


def row_hashes(row_numbers: np.ndarray, seed: int) -> np.ndarray:
    """A random number below 2³² for each row."""
    mixed = row_numbers.astype("u8") + np.uint64(seed)
    for _ in range(3):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(32)).astype("i8")
