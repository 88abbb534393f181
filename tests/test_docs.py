"""Run every Python block of the README and of the manual.

A page's blocks run in order, in a folder that has the files of `readme_files`.
The first pages that a user reads start with no names. The rest start with `xcdask`,
`X`, `y`, `X_test`, `y_test` and a fitted `model`. Pages name a cluster, a shared folder and an S3
server in the words below, for which real ones on loopback are put.
"""

import doctest
import json
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import dask
import matplotlib
import pytest
from distributed import LocalCluster
from matplotlib import pyplot

import xcdask
from tests import readme_files
from tests.io.test_s3 import options, server  # noqa: F401

pytestmark = pytest.mark.slow

SCHEDULER, SHARED, BUCKET = "tcp://10.0.0.1:8786", "/mnt/shared", "s3://bucket"
KEYS = '{"key": ..., "secret": ..., "endpoint_url": ...}'

ROOT = Path(__file__).parents[1]
SELF_CONTAINED = {"README.md", "getting-started.md"}
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def blocks(page):
    """The code of each block, after enough blank lines for a traceback to give the page's line."""
    text = page.read_text("utf-8")
    for found in BLOCK.finditer(text):
        code = re.sub(f"(?m)^{found[1]}", "", found[2])
        code = doctest.script_from_examples(code) if code.startswith(">>>") else code
        yield "\n" * text.count("\n", 0, found.start(2)) + code


def cases():
    """A page's blocks that need S3 are a case of their own, since that may have to be skipped."""
    no_server = pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        if plain := [code for code in blocks(page) if BUCKET not in code]:
            yield pytest.param(page, plain, id=page.name)
        if remote := [code for code in blocks(page) if BUCKET in code]:
            yield pytest.param(page, remote, id=f"{page.name}-s3", marks=no_server)


@pytest.fixture
def given(tmp_path, monkeypatch):
    """The names that a page starts with, in the folder of its files."""
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    readme_files.write(tmp_path)
    X, y = xcdask.read_svmlight("train-*.svm.gz")
    X_test, y_test = xcdask.read_svmlight("test.svm.gz", n_features=X.shape[1])
    model = xcdask.WestonWatkinsSVC().fit(X, y)
    yield {"xcdask": xcdask, "X": X, "y": y, "X_test": X_test, "y_test": y_test, "model": model}
    pyplot.close("all")


@pytest.mark.parametrize("page, codes", list(cases()))
def test_the_code_runs(page, codes, given, tmp_path, request):
    text, real = "".join(codes), {SHARED: str(tmp_path / "shared")}
    names = {} if page.name in SELF_CONTAINED else dict(given)
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(temporary_directory=None))  # undoes a page's setting
        if SHARED in text:
            xcdask.to_zarr(given["X"], given["y"], f"{real[SHARED]}/train.zarr")
            Path(real[SHARED], "tmp").mkdir()
        if SCHEDULER in text:
            loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            cluster = LocalCluster(n_workers=1, processes=False, protocol="tcp", **loopback)
            real[SCHEDULER] = stack.enter_context(cluster).scheduler_address
        if BUCKET in text:
            assert KEYS in text
            keys = request.getfixturevalue("options")
            xcdask.to_zarr(given["X"], given["y"], f"{BUCKET}/train.zarr", storage_options=keys)
            real[KEYS] = json.dumps(keys)
        for code in codes:
            for written, meant in real.items():
                code = code.replace(written, meant)
            assert not re.search(r"://(?!127\.0\.0\.1|bucket/)", code), "not an address of ours"
            exec(compile(code, page, "exec"), names)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.name)
def test_notebooks_are_kept_without_outputs(path):
    assert not any(cell.get("outputs") for cell in json.loads(path.read_bytes())["cells"])
