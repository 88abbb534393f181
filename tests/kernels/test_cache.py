"""numba's cache must not outlive a change to any kernel, wherever it has to be kept."""

import runpy

import numba
import pytest

from xcdask._kernels import jit

MODULE = """
from xcdask._kernels.jit import inner, kernel

callee = inner(lambda: VALUE)

@kernel
def caller():
    return callee()
"""


@pytest.mark.parametrize("writable", [True, False])
def test_a_changed_callee_is_compiled_again(writable, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "kernels.py").write_text(MODULE)
    if not writable:  # even for root, who may write anywhere
        (tmp_path / "__pycache__").touch()

    def call(value, sources):
        monkeypatch.setattr(jit, "_SOURCES", sources)
        return runpy.run_module("kernels", {"VALUE": value}, "__main__")["caller"]()

    assert [call(1, "old"), call(2, "old"), call(2, "new")] == [1, 1, 2]
    assert (tmp_path / "home").exists() != writable
