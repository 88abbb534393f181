"""The estimators that use a hierarchy of the classes."""

import zlib
from collections.abc import Mapping
from dataclasses import field
from typing import Any, Self

import numpy as np

from .._kernels.packs import LOGISTIC
from .._model.descent import Descent
from .._model.fitted import FittedModel
from .._planning.taxonomy import Taxonomy, checked_parents
from .._solvers.independent.losses import OneVsRest, TopDown
from .._solvers.independent.solver import Independent
from .._solvers.regularisers.hierarchy import Hierarchy
from .base import BaseSVC, DenseSVC, parameters


@parameters
class _WithHierarchy(BaseSVC):
    hierarchy: Mapping[Any, Any] | None = field(default=None, kw_only=False)

    def _own_parameters(self) -> dict[str, Any]:
        parents = sorted(checked_parents(self.hierarchy).items())
        return {"hierarchy": f"one with the checksum {zlib.crc32(ascii(parents).encode()):08x}"}

    def _regulariser(self, classes: np.ndarray) -> Hierarchy:
        return Hierarchy(Taxonomy.of(self.hierarchy, classes))


class HierarchicalSVC(_WithHierarchy, DenseSVC):
    """One-vs-rest SVMs, each drawn towards its parent in `hierarchy`, a dict of child: parent.

    It minimises ½ Σ_n ‖w_n − w_parent‖² + C Σ_i s_i Σ_c max(0, 1 − t_ic w_c·x_i) over all nodes n,
    where a root's parent is zero.

    Parameters
    ----------
    hierarchy : dict
        Each node's parent, or None for a root, as from `read_hierarchy`.
    """

    def _solver(self, classes: np.ndarray) -> Independent:
        return Independent(OneVsRest(float(self.C)), self._regulariser(classes))


class HierarchicalLogisticRegression(_WithHierarchy, DenseSVC):
    """As `HierarchicalSVC`, with the loss log(1 + exp(−t_ic w_c·x_i)).

    Parameters
    ----------
    hierarchy : dict
        Each node's parent, or None for a root, as from `read_hierarchy`.
    """

    def _solver(self, classes: np.ndarray) -> Independent:
        return Independent(OneVsRest(float(self.C), LOGISTIC), self._regulariser(classes))


class TopDownSVC(_WithHierarchy):
    """One-vs-rest among the children of each node of `hierarchy`, a dict of child: parent.

    It predicts from the root down. `coef_` and `intercept_` have a line for each of `nodes_`.

    Parameters
    ----------
    hierarchy : dict
        Each node's parent, or None for a root, as from `read_hierarchy`.
    """

    def _solver(self, classes: np.ndarray) -> Independent:
        taxonomy = Taxonomy.of(self.hierarchy, classes, leaves_only=True)
        return Independent(TopDown(float(self.C), taxonomy=taxonomy))

    def _adopt(self, fitted: FittedModel) -> Self:
        assert isinstance(fitted.weights, Descent)
        self.nodes_ = fitted.weights.taxonomy.names
        return super()._adopt(fitted)
