"""The estimators that use a hierarchy of the classes."""

import zlib
from collections.abc import Mapping
from dataclasses import field
from typing import Any

import numpy as np

from .._descent import Descent
from .._kernels.groups import LOGISTIC
from .._model import Model
from .._solvers.hierarchical import Hierarchical
from .._solvers.top_down import TopDown
from .._taxonomy import Taxonomy, checked_parents
from .base import BaseSVC, DenseSVC, parameters


@parameters
class _WithHierarchy(BaseSVC):
    hierarchy: Mapping[Any, Any] | None = field(default=None, kw_only=False)

    def _own_parameters(self) -> dict[str, Any]:
        parents = sorted(checked_parents(self.hierarchy).items())
        return {"hierarchy": f"one with the checksum {zlib.crc32(ascii(parents).encode()):08x}"}


class HierarchicalSVC(_WithHierarchy, DenseSVC):
    """One-vs-rest SVMs, each drawn towards its parent in `hierarchy`, a dict of child: parent.

    It minimises ½ Σ_n ‖w_n − w_parent‖² + C Σ_i s_i Σ_c max(0, 1 − t_ic w_c·x_i) over all nodes n,
    where a root's parent is zero.
    """

    def _solver(self, classes: np.ndarray) -> Hierarchical:
        return Hierarchical(float(self.C), taxonomy=Taxonomy.of(self.hierarchy, classes))


class HierarchicalLogisticRegression(_WithHierarchy, DenseSVC):
    """As `HierarchicalSVC`, with the loss log(1 + exp(−t_ic w_c·x_i))."""

    def _solver(self, classes: np.ndarray) -> Hierarchical:
        return Hierarchical(float(self.C), LOGISTIC, taxonomy=Taxonomy.of(self.hierarchy, classes))


class TopDownSVC(_WithHierarchy):
    """One-vs-rest among the children of each node of `hierarchy`, a dict of child: parent.

    It predicts from the root down. `coef_` and `intercept_` have a line for each of `nodes_`.
    """

    def _solver(self, classes: np.ndarray) -> TopDown:
        return TopDown(float(self.C), taxonomy=self._taxonomy(classes))

    def _taxonomy(self, classes: np.ndarray) -> Taxonomy:
        return Taxonomy.of(self.hierarchy, classes, leaves_only=True)

    def _set_model(self, model: Model, n_features: int) -> None:
        if not isinstance(model, Descent):  # it comes from a fit, and not from a store or an edit
            model = Descent.of(model, self._taxonomy(model.classes))
        super()._set_model(model, n_features)
        self.nodes_ = model.taxonomy.names
