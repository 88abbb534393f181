"""Where things have gone that the pickles of earlier releases name."""

import sys
from functools import partial
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

_MOVED = {
    "_descent": {"Descent": "_model.descent:Descent"},
    "_plan": {"Plan": "_display.plan:ShownPlan", "Needs": "_planning.plan:Needs"},
    "_storage": {},
    "_storage.parcels": {"Held": "_io.parcels:Held"},
    "_taxonomy": {"Taxonomy": "_planning.taxonomy:Taxonomy"},
    "_teams": {"Team": "_planning.teams:Team", "Block": "_planning.teams:Block"},
}


def register() -> None:
    """Let pickle find the old modules. Nothing is imported until it asks for a name."""
    for name, places in _MOVED.items():
        module = sys.modules[f"xcdask.{name}"] = ModuleType(f"xcdask.{name}")
        vars(module)["__getattr__"] = partial(_find, places)


def _find(places: dict[str, str], name: str) -> Any:
    if name not in places:
        raise AttributeError(name)
    return resolve_name(f"xcdask.{places[name]}")
