"""The label trees that we compare with, each on one thread. Labels are numbers, from 0."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

from .datasets import Split
from .measure import Cost, measured

K = 5


class Ranked(NamedTuple):
    """What training cost, and each test row's K best labels: −1 where there were fewer."""

    cost: Cost
    best: np.ndarray


def omikuji(data: Split, **settings: Any) -> Ranked:
    """It trains from a file, so its time includes reading one."""
    from omikuji import Model

    quiet = os.open(os.devnull, os.O_WRONLY)  # it logs from Rust
    for stream in (1, 2):
        os.dup2(quiet, stream)
    parameters, Y = Model.default_hyper_param(), _indicators(data.y)
    for name, value in settings.items():
        setattr(parameters, name, value)
    with tempfile.NamedTemporaryFile() as file:
        file.write(f"{data.X.shape[0]} {data.X.shape[1]} {Y.shape[1]}\n".encode())
        dump_svmlight_file(data.X.sorted_indices(), Y, file, multilabel=True)
        file.flush()
        peer, cost = measured(lambda: Model.train_on_data(file.name, parameters, n_threads=1))
    rows = (zip(row.indices.tolist(), row.data.tolist(), strict=True) for row in data.X_test)
    found = ([label for label, _ in peer.predict(sorted(row), top_k=K)] for row in rows)
    return Ranked(cost, _padded(found))


def napkinxc(data: Split, **settings: Any) -> Ranked:
    """Its probabilistic label trees."""
    from napkinxc.models import PLT

    with tempfile.TemporaryDirectory() as folder:
        peer, labels = PLT(folder, threads=1, seed=0, **settings), label_lists(data.y)
        _, cost = measured(lambda: peer.fit(data.X, labels))
        return Ranked(cost, _padded(peer.predict(data.X_test, top_k=K)))


def xr_linear(data: Split, python: str) -> Ranked:
    """PECOS, as that interpreter has it."""
    with tempfile.TemporaryDirectory() as folder:
        for name, matrix in {"X": data.X, "Y": _indicators(data.y), "X_test": data.X_test}.items():
            sp.save_npz(Path(folder, name), matrix.sorted_indices(), compressed=False)
        command = [python, "-m", "benchmarks.xr_linear", folder]
        subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
        with np.load(Path(folder, "result.npz")) as result:
            return Ranked(Cost(*result["cost"]), result["best"])


def label_lists(y: Any) -> list[list[int]]:
    """As napkinXC takes them."""
    return _indicators(y).tolil().rows.tolist()


def _indicators(y: Any) -> sp.csr_matrix:
    if sp.issparse(y):
        return sp.csr_matrix(y, dtype="f4")
    return sp.csr_matrix((np.ones(len(y), "f4"), y, np.arange(len(y) + 1)))


def _padded(lists: Iterable[Sequence[int]]) -> np.ndarray:
    return np.array([[*labels, *[-1] * (K - len(labels))] for labels in lists])
