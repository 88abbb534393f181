"""The SVM and the logistic regression whose classes are drawn towards their parents.

    minimise  ½ Σ_n ‖w_n − w_parent‖² + C Σ_i s_i Σ_c ℓ(t_ic w_c·x_i)

over all nodes n, where a root's parent is zero, and ℓ is the hinge or the logistic loss. It is
split as `strips` describes. Given their priors the classes are independent, and one layer steps
them as one-vs-rest does. Given the classes the columns are independent, and a second layer settles
every inner node at once, by a pass up the forest and one down.

Drawing each class to its parent's own vector would be simpler, but the m classes below a node
then move together by only 1/m of the way in each pass. The splitting takes about √m passes.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..._kernels.packs import HINGE, LOGISTIC
from ..._kernels.trees import solve_forest
from ..._planning.plan import Needs, Plan
from ..._planning.taxonomy import NO_PARENT, Taxonomy
from ..._runtime.task_state import TaskState
from ..fit import Fit
from . import strips
from .strips import CELL, ITERATES, Iterates, Strip
from .uncoupled import Uncoupled

_PINNED = 1e12  # an anchor that holds a node where it is
# The loss's curvature for each row of a class, at C = 1 and length 1. It sets ρ, and so only the
# passes. It overstates that of separable rows, which at C = 10,000 take a few times the fewest.
_CURVATURE = {HINGE: 0.1, LOGISTIC: 0.01}


@dataclass(frozen=True)
class Hierarchy(Uncoupled):
    """The regulariser. Between passes, the cells hold W."""

    taxonomy: Taxonomy

    kinds = (ITERATES, CELL)
    sweeps = 2  # more would chase a prior that is out of date
    has_priors = True

    def needs(self, needs: Needs) -> Needs:
        """The weights are dense, and a strip has a line for every node."""
        return needs._replace(dense_height=len(self.taxonomy.parents))

    def stiffness(self, n_vectors: int) -> float:
        return self._stiffness

    def penalty(self, fit: Fit, C: float, form: int) -> float:
        """The geometric mean of the least and the most curvature that a class meets.

        The least is its share of the stiffness of all together. The most is that of a class alone,
        about 1, plus its loss's. At a smaller ρ, two sweeps leave the classes far from solved.
        """
        n_classes = len(self.taxonomy.class_nodes)
        # Rounded, since the last bits of these sums follow the chunks.
        squares = float(np.float32(fit.rows.mass * fit.rows.mean_square)) / n_classes
        most = 1 + _CURVATURE[form] * C * squares
        return float(np.sqrt(most * self._stiffness / n_classes))

    def rescale(self, fit: Fit, factor: float) -> None:
        """The offsets add up to S − Z."""
        strips.for_strips(fit, "start", partial(_scale_lead, factor=factor))

    def before_pass(self, fit: Fit, rho: float) -> float:
        """Renew the priors."""
        if not fit.state.keys(CELL):
            return 0.0
        renew = partial(_renew_priors, taxonomy=self.taxonomy, rho=rho)
        return sum(strips.for_strips(fit, "node-update", renew))

    def values(self, fit: Fit, rho: float) -> tuple[float, float]:
        value = partial(_regularisers, taxonomy=self.taxonomy, rho=rho)
        parts = strips.for_strips(fit, "certify", value)
        of_W, of_V = np.sum([(0, 0), *parts], axis=0)  # rows without values make no strips
        return float(of_V), float(of_W)

    @cached_property
    def _stiffness(self) -> float:
        return 2 * _regulariser(self.taxonomy, np.ones((len(self.taxonomy.class_nodes), 1)))


def _settled(taxonomy: Taxonomy, anchor: float, forces: np.ndarray) -> np.ndarray:
    """All the nodes, when each class has this anchor and its force."""
    n_nodes = len(taxonomy.parents)
    anchors, nodes = np.zeros(n_nodes), np.zeros((n_nodes, forces.shape[1]))
    anchors[taxonomy.class_nodes], nodes[taxonomy.class_nodes] = anchor, forces
    return solve_forest(taxonomy.parents, anchors, nodes)


def _regulariser(taxonomy: Taxonomy, W: np.ndarray) -> float:
    """R(W), with the inner nodes where they cost least."""
    nodes = _settled(taxonomy, _PINNED, _PINNED * W.astype("f8"))
    nodes[taxonomy.class_nodes] = W
    above = nodes[taxonomy.parents]
    above[taxonomy.parents == NO_PARENT] = 0
    nodes -= above
    return float(np.einsum("ij,ij", nodes, nodes)) / 2


def _renew_priors(
    state: TaskState, strip: Strip, plan: Plan, taxonomy: Taxonomy, rho: float
) -> float:
    """The cells go from W to P. Returns ½ ‖W − Z‖², which shrinks with the gap."""
    W, old = strips.load_strip(state, strip, plan), Iterates.load(state, strip, plan)
    S = old.next_S(W)
    new = Iterates(S, _settled(taxonomy, rho, rho * S)[taxonomy.class_nodes].astype("f4"))
    new.put(state, strip)
    strips.put_strip(state, strip, plan, new.prior())
    W -= old.Z
    return float(np.einsum("ij,ij", W, W)) / 2


def _scale_lead(state: TaskState, strip: Strip, plan: Plan, factor: float) -> None:
    S, Z = Iterates.load(state, strip, plan)
    Iterates(Z + np.float32(factor) * (S - Z), Z).put(state, strip)


def _regularisers(
    state: TaskState, strip: Strip, plan: Plan, taxonomy: Taxonomy, rho: float
) -> tuple[float, float]:
    """R(W), and R*(V) for V = ρ (W − P)."""
    W = strips.load_strip(state, strip, plan)
    of_W = _regulariser(taxonomy, W)
    V = rho * (W - Iterates.load(state, strip, plan).prior()).astype("f8")
    return of_W, float(np.einsum("ij,ij", V, _settled(taxonomy, 0, V)[taxonomy.class_nodes])) / 2
