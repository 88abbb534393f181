"""The SVM and the logistic regression whose classes are drawn towards their parents.

    minimise  ½ Σ_n ‖w_n − w_parent‖² + C Σ_i s_i Σ_c ℓ(t_ic w_c·x_i)

over all nodes n, where a root's parent is zero, and ℓ is the hinge or the logistic loss. It is
split as `strips` describes. Given their priors the classes are independent, and one layer steps
them as one-vs-rest does. Given the classes the columns are independent, and a second layer settles
every inner node at once, by a pass up the forest and one down.

Drawing each class to its parent's own vector would be simpler, but the m classes below a node
then move together by only 1/m of the way in each pass. The splitting takes about √m passes.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from .._graph.ledger import Desk, Job
from .._kernels.groups import HINGE, LOGISTIC, Loss
from .._kernels.trees import solve_forest
from .._plan import Needs, Plan, Shape
from .._taxonomy import NO_PARENT, Taxonomy
from . import strips
from .baseline import Baseline, baseline_bound
from .fit import Fit
from .group_tasks import Effort
from .one_vs_rest import OneVsRest
from .strips import Split, Strip

_SWEEPS = 2  # more would chase a prior that is out of date
_PINNED = 1e12  # an anchor that holds a node where it is
# The loss's curvature for each row of a class, at C = 1 and length 1. It sets ρ, and so only the
# passes. It overstates that of separable rows, which at C = 10,000 take a few times the fewest.
_CURVATURE = {HINGE: 0.1, LOGISTIC: 0.01}


@dataclass(frozen=True, kw_only=True)
class Hierarchical(OneVsRest):
    """The solver. Between passes, the cells hold W."""

    taxonomy: Taxonomy

    def needs(self, shape: Shape) -> Needs:
        """The weights are dense, and a strip has a line for every node."""
        return super().needs(shape)._replace(dense_height=len(self.taxonomy.parents))

    def adapt(self, fit: Fit, earlier_C: float) -> None:
        """The offsets are duals over ρ, and add up to S − Z. The duals shrink if C does."""
        factor = min(self.C / earlier_C, 1) * replace(self, C=earlier_C)._rho(fit) / self._rho(fit)
        self._scale_offsets(fit, factor)
        strips.for_strips(fit.ledger, fit.plan, "start", partial(_scale_lead, factor=factor))
        self.start(fit)

    def play_pass(self, fit: Fit, number: int, scans: bool) -> tuple[float, float]:
        """Renew the priors, then step the classes from them."""
        apart, rho = 0.0, self._rho(fit)
        if fit.ledger.keys_of("cell"):
            renew = partial(_renew_priors, taxonomy=self.taxonomy, rho=rho)
            apart = sum(strips.for_strips(fit.ledger, fit.plan, "node-update", renew))
        residual, _ = self._step(fit, number, Effort(True, _SWEEPS))
        return rho * (residual + apart), min(baseline_bound(fit), self.C * fit.rows.mass)

    def _bounds(self, fit: Fit) -> tuple[float, float]:
        """The classes' tasks count the losses and the duals; the strips', both regularisers."""
        (losses, duals), rho = super()._bounds(fit), self._rho(fit)
        price = partial(_regularisers, taxonomy=self.taxonomy, rho=rho)
        parts = strips.for_strips(fit.ledger, fit.plan, "certify", price)
        of_W, of_V = np.sum([(0, 0), *parts], axis=0)  # rows without values make no strips
        return float(rho * losses + of_W), float(rho * duals - of_V)

    @cached_property
    def _stiffness(self) -> float:
        """2 R(W) / ‖w‖², when every class is w."""
        return 2 * _regulariser(self.taxonomy, np.ones((len(self.taxonomy.class_nodes), 1)))

    def _rho(self, fit: Fit) -> float:
        """The geometric mean of the least and the most curvature that a class meets.

        The least is its share of the stiffness of all together. The most is that of a class alone,
        about 1, plus its loss's. At a smaller ρ, two sweeps leave the classes far from solved.
        """
        n_classes = len(self.taxonomy.class_nodes)
        # Rounded, since the last bits of these sums follow the chunks.
        squares = float(np.float32(fit.rows.mass * fit.rows.mean_square)) / n_classes
        most = 1 + _CURVATURE[self.form] * self.C * squares
        return float(np.sqrt(most * self._stiffness / n_classes))

    def _loss(self, fit: Fit) -> Loss:
        price = np.float32(self.C / self._rho(fit))
        return Loss(price, price, self.form)

    def _baseline(self, fit: Fit) -> Baseline:
        return super()._baseline(fit)._replace(stiffness=self._stiffness)

    def _starting_jobs(self, fit: Fit) -> list[Job]:
        return []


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


def _renew_priors(desk: Desk, strip: Strip, plan: Plan, taxonomy: Taxonomy, rho: float) -> float:
    """The cells go from W to P. Returns ½ ‖W − Z‖², which shrinks with the gap."""
    W, old = strips.load_strip(desk, strip, plan), Split.load(desk, strip, plan)
    S = old.next_S(W)
    new = Split(S, _settled(taxonomy, rho, rho * S)[taxonomy.class_nodes].astype("f4"))
    new.put(desk, strip)
    strips.put_strip(desk, strip, plan, new.prior())
    W -= old.Z
    return float(np.einsum("ij,ij", W, W)) / 2


def _scale_lead(desk: Desk, strip: Strip, plan: Plan, factor: float) -> None:
    S, Z = Split.load(desk, strip, plan)
    Split(Z + np.float32(factor) * (S - Z), Z).put(desk, strip)


def _regularisers(
    desk: Desk, strip: Strip, plan: Plan, taxonomy: Taxonomy, rho: float
) -> tuple[float, float]:
    """R(W), and R*(V) for V = ρ (W − P)."""
    W = strips.load_strip(desk, strip, plan)
    of_W = _regulariser(taxonomy, W)
    V = rho * (W - Split.load(desk, strip, plan).prior()).astype("f8")
    return of_W, float(np.einsum("ij,ij", V, _settled(taxonomy, 0, V)[taxonomy.class_nodes])) / 2
