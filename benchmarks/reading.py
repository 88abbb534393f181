"""Time `read_svmlight` beside scikit-learn's `load_svmlight_file`, and check that they agree.

Usage: python benchmarks/reading.py FILE [FILE ...]
"""

import argparse
import time

import numpy as np
from sklearn.datasets import load_svmlight_file

from xcdask._io.readers.svmlight import read_svmlight


def timed(read, repeats):
    """Return the result, and the wall and CPU seconds of the fastest run."""
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        result = read()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return result, *min(runs)


def compare(path, repeats):
    (X, y), ours, our_cpu = timed(lambda: read_svmlight(path), repeats)
    (rows, labels), theirs, their_cpu = timed(
        lambda: load_svmlight_file(path, zero_based=True, dtype=np.float32), repeats
    )
    assert (X.compute() != rows).nnz == 0
    assert np.array_equal(y.compute(), labels)
    print(f"{path}: {rows.shape[0]:,} rows, {rows.nnz:,} values")
    print(f"  xcdask        {ours:6.2f} s ({our_cpu:.2f} s of CPU)")
    print(f"  scikit-learn  {theirs:6.2f} s ({their_cpu:.2f} s of CPU)")
    print(f"  {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts")
    arguments = parser.parse_args()
    for file in arguments.files:
        compare(file, arguments.repeats)
