"""The demo: which module is this passage of Python source from?"""

import importlib.util
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import xcdask

N_CLASSES = 1000
PASSAGES_PER_CLASS = 25
LINES_PER_PASSAGE = 15
HELD_OUT_SHARE = 0.2

_DEPENDENCIES = ("dask", "distributed", "fsspec", "numba", "numpy", "scipy", "sklearn", "zarr")
_EXAMPLES = 5


class Passages(NamedTuple):
    """Passages of source code, and the name of the module that each is from."""

    texts: list[str]
    modules: np.ndarray


def run(n_classes: int = N_CLASSES) -> None:
    """Collect the texts, train on them and print how well the model does."""
    train, test = collect_passages(n_classes, np.random.default_rng(0))
    print("Which installed Python module is a passage of source code from?")
    print(
        f"{len(set(train.modules)):,} classes, {len(train.texts):,} texts to train on, "
        f"{len(test.texts):,} held out"
    )

    print("Training (the first run also compiles the kernels) ...", flush=True)
    svc, started = xcdask.WestonWatkinsSVC(random_state=0), time.perf_counter()
    model = xcdask.Pipeline([("text", xcdask.TextVectorizer()), ("svc", svc)]).fit(*train)
    print(f"Trained in {time.perf_counter() - started:.0f} s")

    predicted = model.predict(test.texts)
    print(f"Held-out accuracy: {np.mean(predicted == test.modules):.1%}")
    print(f"Duality gap: {svc.duality_gap_:.1%}")
    for row in np.linspace(0, len(test.texts) - 1, _EXAMPLES, dtype=int):
        print(f"\n{' '.join(test.texts[row].split())[:76]} ...")
        (why,) = model.explain([test.texts[row]])
        print(f"    predicted: {predicted[row]}, for the words {', '.join([*why.parts][:3])}")
        print(f"    truth:     {test.modules[row]}")


def collect_passages(n_classes: int, random: np.random.Generator) -> tuple[Passages, Passages]:
    """Return training and held-out passages, which never overlap, from the largest modules."""
    train: list[tuple[str, str]] = []
    test: list[tuple[str, str]] = []
    largest = sorted(_modules(), key=lambda module: (-module[1].stat().st_size, module[0]))
    n_found = 0
    for name, path in largest:
        lines = [line for line in path.read_text("utf-8", "replace").splitlines() if line.strip()]
        starts = random.permutation(len(lines) // LINES_PER_PASSAGE) * LINES_PER_PASSAGE
        passages = [
            ("\n".join(lines[start : start + LINES_PER_PASSAGE]), name)
            for start in starts[:PASSAGES_PER_CLASS]
        ]
        n_held_out = int(len(passages) * HELD_OUT_SHARE)
        if n_held_out:
            test += passages[:n_held_out]
            train += passages[n_held_out:]
            n_found += 1
        if n_found == n_classes:
            break
    return _gather(train), _gather(test)


def _gather(pairs: list[tuple[str, str]]) -> Passages:
    return Passages([text for text, _ in pairs], np.array([module for _, module in pairs]))


def _modules() -> Iterator[tuple[str, Path]]:
    """Yield the name and file of each module of the standard library and our dependencies."""
    for package in (*sys.stdlib_module_names, *_DEPENDENCIES):
        spec = importlib.util.find_spec(package)
        if spec is None or spec.origin is None or not spec.origin.endswith(".py"):
            continue
        origin = Path(spec.origin)
        if origin.name != "__init__.py":
            yield package, origin
            continue
        for path in origin.parent.rglob("*.py"):
            parts = path.relative_to(origin.parent).with_suffix("").parts
            yield ".".join((package, *parts)).removesuffix(".__init__"), path
