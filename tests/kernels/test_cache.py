"""numba's cache must not outlive a change to any kernel, wherever it has to be kept."""

import runpy
import subprocess
import sys
from pathlib import Path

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


@pytest.fixture
def call(tmp_path, monkeypatch):
    """As a new process would, with a kernel that gives this value if it has to be compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "kernels.py").write_text(MODULE)
    return lambda value: runpy.run_module("kernels", {"VALUE": value}, "__main__")["caller"]()


def test_two_kinds_of_cpu_share_no_file(call, tmp_path, monkeypatch):
    def on(cpu, value):
        monkeypatch.setattr("numba.core.codegen.CPUCodegen.magic_tuple", lambda _: cpu)
        return call(value)

    assert on("one", 1) == 1
    (first,) = tmp_path.glob("__pycache__/*.nb*")
    content = first.read_bytes()
    assert [on("other", 2), on("one", 3), on("other", 3)] == [2, 1, 2]
    assert first.read_bytes() == content and len([*tmp_path.glob("__pycache__/*.nb*")]) == 2


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-99] + bytes(99)])
def test_a_damaged_file_is_compiled_again(call, tmp_path, damage):
    call(1)
    (file,) = tmp_path.glob("__pycache__/*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [call(2), call(3)] == [2, 2]


def test_a_full_disk_does_not_fail_a_call(call, monkeypatch):
    write = Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda _, content: write(Path("/dev/full"), content))
    assert [call(1), call(2)] == [1, 2]


FITS = """
import gc, xcdask
from numba.core.registry import CPUDispatcher
from tests.problems import text_like
from tests.texts import products
from xcdask._cli.compiling import run

def loaded():
    kernels = (each for each in gc.get_objects() if type(each) is CPUDispatcher)
    return {(each.__name__, types) for each in kernels for types in each.overloads}

run(["weston-watkins"])
before, table = loaded(), products()
xcdask.WestonWatkinsSVC(fit_intercept=True).fit(*text_like()).score(*text_like())
model = xcdask.Pipeline([("text", xcdask.TextVectorizer()), ("svc", xcdask.WestonWatkinsSVC())])
xcdask.answer(model.fit(table["name"], table["code"]), table["name"], reasons=1)
print(len(before) > 20, *loaded() - before)
"""


@pytest.mark.slow
def test_the_command_compiles_all_that_a_usual_fit_needs():
    assert subprocess.check_output([sys.executable, "-c", FITS]) == b"True\n"
