"""Data for the notebooks: which module of the standard library is a passage of source from?"""

import sysconfig
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split

LINES = 10
PACKAGES = ["asyncio", "email", "http", "importlib", "logging", "multiprocessing", "urllib", "xml"]


def collect():
    """The passages, and the module of each."""
    library = Path(sysconfig.get_path("stdlib"))
    paths = [*library.glob("[a-z]*.py")]
    paths += [path for package in PACKAGES for path in (library / package).rglob("*.py")]
    texts, modules = [], []
    for path in sorted(paths):
        lines = [line for line in path.read_text("utf-8", "replace").splitlines() if line.strip()]
        module = ".".join(path.relative_to(library).with_suffix("").parts)
        for start in range(0, len(lines) - LINES + 1, LINES):
            texts.append("\n".join(lines[start : start + LINES]))
            modules.append(module.removesuffix(".__init__"))
    return texts, np.array(modules)


def load():
    """X, y, X_test, y_test, and the word for each column. Rows have length 1."""
    train, test, y, y_test = train_test_split(*collect(), test_size=0.5, random_state=0)
    words = TfidfVectorizer(token_pattern=r"[A-Za-z]{2,}", sublinear_tf=True)
    X = words.fit_transform(train)
    return X, y, words.transform(test), y_test, words.get_feature_names_out()
