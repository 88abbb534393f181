"""What programs may rely on. A line of public.txt may be added to, but never taken away.

`python -m tests.test_public` rewrites the record.
"""

import ast
import inspect
from collections import Counter
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from typer.testing import CliRunner

import xcdask
from xcdask._cli import app

RECORD = Path(__file__).with_name("public.txt")


def call(name, function):
    parameters = inspect.signature(function).parameters.values()
    plain = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return f"{name}{plain}"


def surface(name, value):
    if inspect.ismodule(value):
        for member in sorted(value.__all__):
            yield from surface(f"{name}.{member}", getattr(value, member))
    elif value is not xcdask.Pipeline:  # whose parameters are scikit-learn's
        yield call(name, value)
    if inspect.isclass(value):
        for member, method in inspect.getmembers(value, inspect.isfunction):
            if method.__module__.startswith("xcdask.") and not member.startswith("_"):
                yield call(f"{name}.{member}", method)


def attributes():
    """Those of fitted estimators, and the keys of the records in them."""
    X, y = pd.DataFrame(np.eye(3)[np.arange(30) % 3], columns=[*"pqr"]), np.arange(30) % 3
    search = xcdask.ValidationSearch(xcdask.TopDownSVC(dict.fromkeys(y)), [1], random_state=0)
    model, tfidf = search.fit(X, y).best_estimator_, xcdask.TfidfTransformer().fit(X)
    for each in (model, search, tfidf):
        fitted = [name for name in dir(each) if name.endswith("_") and name[0] != "_"]
        yield " ".join([f"{type(each).__name__}:", *fitted])
    yield " ".join(["history_:", *sorted(model.history_[-1])])
    yield " ".join(["results_:", *sorted(search.results_[0])])


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield " ".join(["xcdask", name, *("/".join(each.opts) for each in command.params)])


def lines():
    return [*surface("xcdask", xcdask), *attributes(), *commands()]


def test_the_public_surface_changes_only_on_purpose():
    assert lines() == RECORD.read_text().splitlines()


def test_the_package_the_command_and_a_saved_model_give_one_version(tmp_path):
    xcdask.WestonWatkinsSVC().fit(np.eye(3), range(3)).save(tmp_path / "model")
    assert xcdask.__version__ == metadata.version("xcdask")
    for arguments in ["--version"], ["info", str(tmp_path / "model")]:
        assert f"xcdask {xcdask.__version__}\n" in CliRunner().invoke(app, arguments).stdout


def test_no_two_classes_that_modules_share_have_one_name():
    modules = (ast.parse(path.read_bytes()) for path in Path(xcdask.__file__).parent.rglob("*.py"))
    names = Counter(n.name for module in modules for n in module.body if type(n) is ast.ClassDef)
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in lines()))
