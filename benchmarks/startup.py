"""What importing and compiling cost, in new processes that share an empty cache."""

import os
import subprocess
import sys
import tempfile

from .report import publish, publish_hardware

PROGRAM = """
import time
times = [time.perf_counter()]
import xcdask
times.append(time.perf_counter())
model = xcdask.WestonWatkinsSVC()
times.append(time.perf_counter())
import numpy
model.fit(numpy.eye(8), range(8)).predict(numpy.eye(8))
times.append(time.perf_counter())
print(*(f"{seconds:.2f}" for seconds in numpy.diff(times)))
"""


def main() -> None:
    """Write the table."""
    with tempfile.TemporaryDirectory() as cache:
        command, environment = (
            [sys.executable, "-c", PROGRAM],
            os.environ | {"NUMBA_CACHE_DIR": cache},
        )
        rows = (
            [process, *subprocess.check_output(command, env=environment, text=True).split()]
            for process in ("the first after an install", "a later one")
        )
        heading = "seconds, in|`import xcdask`|first use of an estimator|a tiny fit and prediction"
        publish("benchmarks", "startup", heading, rows)
    publish_hardware("benchmarks", "startup")


if __name__ == "__main__":
    main()
