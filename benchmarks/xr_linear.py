"""PECOS XR-Linear at its default settings, on the matrices in a folder.

It needs older NumPy and SciPy than we do, so another environment's Python runs this.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from .measure import measured


def main(folder: Path) -> None:
    """Leave the cost, and each test row's five best labels."""
    from pecos.xmc import Indexer, LabelEmbeddingFactory
    from pecos.xmc.xlinear.model import XLinearModel

    X, Y, X_test = (sp.load_npz(folder / f"{name}.npz") for name in ("X", "Y", "X_test"))

    def train() -> Any:
        labels = LabelEmbeddingFactory.create(Y, X, method="pifa", threads=1)
        return XLinearModel.train(X, Y, C=Indexer.gen(labels, threads=1), threads=1)

    model, cost = measured(train)
    scores, best = model.predict(X_test, only_topk=5, threads=1), np.full((X_test.shape[0], 5), -1)
    for line, row in zip(best, scores, strict=True):
        line[: row.nnz] = row.indices[np.argsort(-row.data)]
    np.savez(folder / "result.npz", cost=cost, best=best)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
