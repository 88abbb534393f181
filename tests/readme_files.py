"""The files that the README and the manual name. As a program, it writes them to a folder."""

import gzip
import sys
from pathlib import Path

import pandas as pd
from sklearn.datasets import dump_svmlight_file

from tests.problems import text_like
from tests.texts import TITLES, coded_texts, products


def write(folder):
    products().to_csv(folder / "products.csv", index=False)
    products(9, seed=1).drop(columns="code").to_csv(folder / "new.csv", index=False)
    coded_texts(600).to_csv(folder / "coded.csv", index=False)
    checked = coded_texts(50, seed=1)
    checked.assign(division=checked["code"].str[0]).to_csv(folder / "checked.csv")
    pd.Series(TITLES, name="title").to_csv(folder / "codes.csv", index_label="code")
    X, y = text_like(60, 3, 20_000, length=6)  # few passes, since each is slow on S3
    X.indices, X.indptr = X.indices.astype("i4"), X.indptr.astype("i4")
    for at, name in enumerate(["train-0", "train-1", "test"]):
        with gzip.open(folder / f"{name}.svm.gz", "wb") as file:
            dump_svmlight_file(X[at::3], y[at::3], file)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
