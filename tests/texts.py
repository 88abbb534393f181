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


def _word(code):
    return "".join(np.random.default_rng(int(code)).choice([*"abcdefghijklmnop"], 6))


def _words(code):
    return [_word(code[:length]) for length in range(1, len(code) + 1)]


_FULL = [f"{a}{b}{c}" for a in "123" for b in "123" for c in "1234"]
TITLES = {code[:n]: " ".join(_words(code[:n])) for code in _FULL for n in (1, 2, 3)}


def coded_texts(n_rows, seed=0):
    """Texts that name their code down to some level, between words that mean nothing."""
    rng = np.random.default_rng(seed)
    codes, depths = rng.choice(_FULL, n_rows), rng.choice(4, n_rows, p=[0.1, 0.25, 0.25, 0.4])
    noise = rng.integers(1000, 1100, (n_rows, 2))
    texts = zip(codes, depths, noise, strict=True)
    names = [" ".join([*_words(code)[:depth], *map(_word, more)]) for code, depth, more in texts]
    return pd.DataFrame({"name": names, "code": codes})
