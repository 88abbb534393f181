"""What `xcdask info` says of a store."""

from typing import Any

from .._io import saved_model
from .._io.dataset import from_zarr
from .._io.folders import Folder
from .._io.stores import read_manifest
from .._io.tables.layout import Layout
from .data import distinct_labels

_UNSHOWN = ("verbose", "hierarchy")
_COUNTED = {"codes": "codes", "remembered_texts": "remembered_keys"}


def describe(address: str) -> dict[str, Any]:
    """The facts of a model store or a data store. Of its arrays, only labels are read."""
    root = Folder(address)
    facts = _describe_model(address) if saved_model.is_model(address) else _describe_data(address)
    return facts | {"bytes": root.fs.du(root.path)}


def _describe_model(address: str) -> dict[str, Any]:
    contents = saved_model.open_model(address).contents
    results, arrays = contents["results"], contents["names"]["arrays"]
    return {
        "kind": "model",
        "estimator": contents["estimator"],
        "written_by": contents.get("written_by", "xcdask 0.1.0"),
        "classes": arrays["classes"]["shape"][0],
        "columns": contents["n_features"],
        "weights": sum(block["arrays"]["data"]["shape"][0] for block in contents["blocks"]),
        "tfidf": "tfidf" in contents,
        "label_sets": "label_sets" in contents,
        "calibrated": "calibration" in contents,
        **{name: arrays[key]["shape"][0] for name, key in _COUNTED.items() if key in arrays},
        **_describe_table(contents.get("text")),
        **{name: value for name, value in contents["parameters"].items() if name not in _UNSHOWN},
        "passes": results["n_iter_"],
        "primal_objective": results["primal_objective_"],
        "dual_objective": results["dual_objective_"],
        "duality_gap": results["duality_gap_"],
    }


def _describe_table(table: dict[str, Any] | None) -> dict[str, Any]:
    """The columns that a model takes, or that a store was made from."""
    if table is None:
        return {}
    recipe = Layout.from_json(table["layout"]).recipe()
    named = {"text": list(recipe.text), "numbers": list(recipe.numbers)} | table["roles"]
    terms = {"word_pairs": recipe.word_pairs, "char_ngrams": recipe.char_ngrams}
    if encoder := table["layout"].get("encoder"):
        terms |= {"encoder": encoder["name"], "encoder_checksum": encoder["checksum"]}
    return {name: each for name, each in named.items() if each} | terms


def _describe_data(address: str) -> dict[str, Any]:
    X, y = from_zarr(address)
    facts = {"kind": "data", "rows": X.shape[0], "columns": X.shape[1], "chunks": X.numblocks[0]}
    facts |= _describe_table(
        (read_manifest(Folder(address)) or {}).get("contents", {}).get("table")
    )
    if y is None:
        return facts | {"labels": None, "classes": 0}
    classes = distinct_labels(y)
    kind = "text" if classes.dtype.kind == "U" else "numbers"
    are_sets = y.ndim == 2 or y.dtype == object
    return facts | {"labels": "sets of " * are_sets + kind, "classes": len(classes)}
