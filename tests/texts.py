"""Generated names of products, whose category follows from their last word."""

import numpy as np
import pandas as pd

KINDS = {"007": "drill", "NA": "hammer", "1.10": "ladder", "123456789012345678": "sander"}
_ADJECTIVES = ["cordless", "heavy", "small", "red", "steel", "électrique", "folding", "blue"]


def products(n_rows=120, seed=0):
    """A frame of `sku`, `name` and `code`, all text."""
    random = np.random.default_rng(seed)
    codes = [list(KINDS)[row % len(KINDS)] for row in random.permutation(n_rows)]
    names = [" ".join([*random.choice(_ADJECTIVES, 2), KINDS[code]]) for code in codes]
    return pd.DataFrame(
        {"sku": [f"{row:05}" for row in range(n_rows)], "name": names, "code": codes}
    )
