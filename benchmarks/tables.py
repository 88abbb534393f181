"""From a table of texts to answers: beside the peers, and on a table larger than the memory."""

import io
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import HashingVectorizer

import xcdask
from xcdask._cli import app

from . import trees
from .datasets import load_table, parser, read_table, warm_up
from .measure import Cost, alone, measured
from .report import publish, publish_hardware

SEARCH = "-C 0.3,1,3 --gamma 0,0.25 --prior 0,0.01,0.02,0.04"
LIMIT = "500MB"
N_CLASSES, N_WORDS, TEXT_WORDS, REPEATS, CHUNK_ROWS = 50, 20_000, 50, 6, 5000


def command(line: str) -> Cost:
    """Run `xcdask` on one thread, in a process that has loaded the kernels."""
    warm_up(xcdask.WestonWatkinsSVC())
    xcdask.TextVectorizer().fit_transform(["warm up"])

    def run() -> None:
        try:
            app(line.split())
        except SystemExit as end:
            assert not end.code, line

    with dask.config.set(num_workers=1), redirect_stdout(io.StringIO()):
        return measured(run)[1]


def _median_ms(answer: Callable[[str], Any], texts: pd.Series) -> str:
    seconds = []
    for text in texts[:1000]:
        began = time.perf_counter()
        answer(text)
        seconds.append(time.perf_counter() - began)
    return f"{1000 * np.median(seconds):.2f}"


def _ours(folder: Path, options: str) -> list[str]:
    test = read_table(folder / "test.csv")
    with tempfile.TemporaryDirectory() as model:
        cost = command(f"train {folder}/train.csv {model} --text text --label label {options}")
        fitted = xcdask.load(model)
        accuracy = fitted.score(test["text"], test["label"])
        one = _median_ms(lambda text: fitted.predict([text]), test["text"])
    return [f"{accuracy:.3f}", f"{cost.cpu_seconds:.1f}", one]


def _omikuji(folder: Path) -> list[str]:
    cost, best = trees.omikuji(data := load_table(folder))
    accuracy = np.mean((best[:, 0] == data.y_test) & (data.y_test >= 0))
    return [f"{accuracy:.3f}", f"{cost.cpu_seconds:.1f}", ""]


def _fasttext(folder: Path, options: dict[str, Any]) -> list[str]:
    import fasttext

    train, test = read_table(folder / "train.csv"), read_table(folder / "test.csv")
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines("__label__" + train["label"] + " " + train["text"].str.lower() + "\n")
        file.flush()
        fit = partial(fasttext.train_supervised, file.name, thread=1, verbose=0, **options)
        peer, cost = measured(fit)
    found = [labels[0] for labels in peer.predict(test["text"].str.lower().tolist())[0]]
    accuracy = np.mean(found == "__label__" + test["label"])
    one = _median_ms(lambda text: peer.predict([text.lower()]), test["text"])
    return [f"{accuracy:.3f}", f"{cost.cpu_seconds:.1f}", one]


def _peers(folder: Path) -> Iterator[list[str]]:
    yield ["`xcdask train`", *alone(_ours, folder, "--seed 0")]
    yield [f"with `{SEARCH}`", *alone(_ours, folder, f"--seed 0 {SEARCH}")]
    yield ["Omikuji, on our features", *alone(_omikuji, folder)]
    options = {"lr": 1.0, "epoch": 25, "wordNgrams": 2, "minn": 3, "maxn": 4, "dim": 50}
    named = ", ".join(f"{name}={value}" for name, value in options.items())
    yield [f"fastText, `{named}`", *alone(_fasttext, folder, options)]


def _counting(folder: Path) -> Iterator[list[str]]:
    """The first digits of a code name a coarser class."""
    train = read_table(folder / "train.csv")
    texts, ours = train["text"].tolist(), xcdask.TextVectorizer()
    X = ours.fit_transform(texts)
    warm_up(xcdask.WestonWatkinsSVC())
    theirs = [
        HashingVectorizer(alternate_sign=False, ngram_range=(1, 2)),
        HashingVectorizer(alternate_sign=False, ngram_range=(3, 4), analyzer="char_wb"),
    ]
    steps: dict[str, Callable[[], Any]] = {
        "`TextVectorizer.transform`": lambda: ours.transform(texts),
        "scikit-learn's `HashingVectorizer`": lambda: [each.transform(texts) for each in theirs],
    }
    for digits in (2, 4, 8):
        y = train["label"].str[:digits]
        fit = partial(xcdask.WestonWatkinsSVC(random_state=0).fit, X, y)
        steps[f"the fit, to {y.nunique():,} classes"] = fit
    with dask.config.set(num_workers=1):
        for name, step in steps.items():
            yield [name, f"{measured(step)[1].cpu_seconds:.2f}"]


def write_table(path: Path, size: float) -> int:
    """A CSV file of so many bytes, and return its rows. A fifth of the words are the class's."""
    random = np.random.default_rng(0)
    words = random.integers(ord("a"), ord("z"), (N_WORDS, 7), "u1")
    words[:, -1] = ord(" ")
    n_rows = 0
    with path.open("wb") as file:
        file.write(b"id,text,label\n")
        while file.tell() < size:
            labels = random.integers(N_CLASSES, size=CHUNK_ROWS)
            chosen = (N_WORDS ** random.random((CHUNK_ROWS, TEXT_WORDS))).astype("i8")
            own = chosen[:, : TEXT_WORDS // 5]
            own[:] = N_WORDS - 1 - 100 * labels[:, None] - random.integers(100, size=own.shape)
            for text, label in zip(words[chosen], labels, strict=True):
                cell = b"\n".join([text.tobytes()] * REPEATS)
                file.write(b'%018d,"%s",%03d\n' % (n_rows := n_rows + 1, cell, label))
    return n_rows


def _large(size: float) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as name:
        table, model, output = (Path(name, each) for each in ("table.csv", "model", "answers.csv"))
        n_rows = write_table(table, size)
        for line in (
            f"train {table} {model} --text text --label label --id id --seed 0",
            f"predict {model} {table} --top-k 3 --scores --output {output}",
        ):
            cost = alone(command, f"{line} --memory-limit {LIMIT}")
            sizes = table.stat().st_size, cost.added_bytes, cost.peak_bytes
            megabytes = (f"{each / 1e6:,.0f}" for each in sizes)
            yield [f"`{line.split()[0]}`", f"{n_rows:,}", *megabytes, f"{cost.cpu_seconds:.0f}"]
        answers, truth = read_table(output), pd.read_csv(table, dtype=str, usecols=["id", "label"])
        assert answers["id"].equals(truth["id"])
        assert (answers["label_1"] == truth["label"]).mean() > 0.99


def main() -> None:
    """Write a table for each part."""
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", default=["products", "counting", "large"])
    arguments.add_argument("--bytes", type=float, default=2e9, help="of the large table")
    options = arguments.parse_args()
    products = options.data / "products"
    parts = {
        "products": ("model|accuracy|CPU seconds|ms for one text", _peers(products)),
        "counting": ("step|CPU seconds", _counting(products)),
        "large": ("command|rows|file MB|added MB|peak MB|CPU seconds", _large(options.bytes)),
    }
    for name in options.parts:
        publish("tables", name, *parts[name])
    publish_hardware("tables", "tables")


if __name__ == "__main__":
    main()
