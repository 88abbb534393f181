"""From raw text in a Parquet file to the three best labels, with Dask at every step.

Needs pandas. The texts are docstrings, labelled with their module.
"""

import importlib
import inspect
import tempfile
from pathlib import Path

import dask.dataframe as dd
import pandas as pd

import xcdask

MODULES = "calendar decimal ftplib imaplib inspect ipaddress logging mailbox pathlib tarfile"


def docstrings(module):
    """The distinct docstrings of what a module defines, and of the methods of its classes."""
    members = vars(importlib.import_module(module)).values()
    own = [member for member in members if module in str(getattr(member, "__module__", ""))]
    methods = [method for kind in filter(inspect.isclass, own) for method in vars(kind).values()]
    return sorted({each.__doc__ for each in own + methods if callable(each) and each.__doc__})


with tempfile.TemporaryDirectory() as name:
    path = Path(name, "texts.parquet")
    rows = [(text, module) for module in MODULES.split() for text in docstrings(module)]
    pd.DataFrame(rows, columns=["text", "label"]).to_parquet(path, row_group_size=200)

    table = dd.read_parquet(path, split_row_groups=True)
    train, test = table.random_split([0.8, 0.2], random_state=0)

    svc = xcdask.WestonWatkinsSVC(random_state=0)
    model = xcdask.Pipeline([("text", xcdask.TextVectorizer()), ("svc", svc)])
    model.fit(train["text"], train["label"])

    figures = xcdask.metrics.evaluate(model, test["text"], test["label"], k=3)
    print(f"accuracy {figures['accuracy']:.3f}, top-3 accuracy {figures['top_3_accuracy']:.3f}")

    labels, scores = model.predict_top_k(test["text"], k=3)
    for text, best in zip(test["text"].compute()[::25], labels.compute()[::25], strict=True):
        print(f"{' '.join(text.split())[:50]:50} -> {', '.join(best)}")
