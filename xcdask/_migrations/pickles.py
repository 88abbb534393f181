"""How the pickles of format versions 1 and 2 still load. They held our own classes, by name.

This module is imported with the package, so it imports the rest only when a pickle needs it.
"""

import sys
from functools import partial
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

State = dict[str, Any]

_GONE = {
    "_descent": {"Descent": "_model.descent:Descent"},
    "_estimators.sets": {"TrainedSets": "_migrations.pickles:Fields"},
    "_model.stored": {"Stored": "_migrations.pickles:Fields"},
    "_plan": {"Plan": "_display.plan:ShownPlan", "Needs": "_planning.plan:Needs"},
    "_storage": {},
    "_storage.parcels": {"Held": "_io.parcels:Held"},
    "_taxonomy": {"Taxonomy": "_planning.taxonomy:Taxonomy"},
    "_teams": {"Team": "_planning.teams:Team", "Block": "_planning.teams:Block"},
}


class Fields(tuple[Any, ...]):
    """Those of a named tuple whose class has gone."""

    def __new__(cls, *fields: Any) -> "Fields":
        return super().__new__(cls, fields)


class _Finder:
    """Makes a module that has gone, when pickle asks for it."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        is_gone = name.startswith("xcdask.") and name.removeprefix("xcdask.") in _GONE
        return ModuleSpec(name, self, is_package=True) if is_gone else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """The usual kind will do."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_find, _GONE[module.__name__.removeprefix("xcdask.")])


def register() -> None:
    """Let pickle find the modules that have gone."""
    sys.meta_path.append(_Finder())


def svm(estimator: Any, state: State) -> None:
    """Gather what an SVM held apart into one fitted model."""
    from .._model.fitted import RESULTS, FittedModel, TrainedSets

    if "_model" in state:
        sets = state.pop("_sets", None)
        state["_fitted"] = FittedModel(
            state.pop("_model"),
            state["n_features_in_"],
            estimator._public_name(),
            state.pop("_fitted_with"),
            {name: state[name] for name in RESULTS},
            sets and TrainedSets(*sets, estimator._set_share),  # type: ignore[call-arg]
            state.pop("_calibration", None),
            state.get("feature_names_in_"),
        )


def transformer(estimator: Any) -> None:
    """Likewise for a `TextVectorizer` or a `TfidfTransformer`."""
    from .._model.features import Text, Tfidf

    state = vars(estimator)
    if "_scaling" in state:
        learnt = state.pop("_layout"), state.pop("_scaling"), state.pop("_roles")
        state["_features"] = Text(estimator._saved_parameters(), *learnt)
    elif "_table" in state:
        learnt = state.pop("_table"), state["n_features_in_"], state.get("feature_names_in_")
        state["_features"] = Tfidf(estimator._saved_parameters(), *learnt)


def served(state: State) -> Any:
    """The fitted model of a `ServingModel`, whose weights had stayed in their store."""
    from .._model.fitted import FittedModel

    if "_stored" not in state:
        return state["_fitted"]
    facts, arrays, model = state["_stored"]
    return FittedModel.decoded(facts, arrays, model.blocks, "auto")


def _find(places: dict[str, str], name: str) -> Any:
    if name not in places:
        raise AttributeError(name)
    return resolve_name(f"xcdask.{places[name]}")
