"""The top-down SVM: one-vs-rest among the children of each node, on the rows below that node.

    minimise  Σ_n ½ ‖w_n‖² + C Σ_{i below n's parent} s_i max(0, 1 − t_in w_n·x_i)

with t_in = 1 for the rows below n. The roots are each other's siblings. An only child has nothing
to be told from, and keeps w_n = 0.
"""

from dataclasses import dataclass

import numpy as np

from .._graph.ledger import Job
from .._kernels.one_vector import Prices
from .._plan import Needs, Shape
from .._taxonomy import NO_PARENT, Taxonomy
from .baseline import Baseline
from .fit import Fit
from .group_tasks import Casting
from .one_vs_rest import OneVsRest


@dataclass(frozen=True, kw_only=True)
class TopDown(OneVsRest):
    """The solver. Its blocks are of nodes, not of classes."""

    taxonomy: Taxonomy

    def needs(self, shape: Shape) -> Needs:
        """A vector for each node."""
        return super().needs(shape)._replace(n_vectors=len(self.taxonomy.parents))

    def _casting(self) -> Casting:
        parents, ends = self.taxonomy.parents, self.taxonomy.ends()
        first = np.maximum(parents, 0)
        last = np.where(parents == NO_PARENT, len(ends), ends[parents])
        spans = np.array([first, last, np.arange(len(ends)), ends], "i4")
        return Casting(
            self.taxonomy.class_nodes.astype("i4"), spans * (self.taxonomy.n_siblings() > 0)
        )

    def _baseline(self, fit: Fit) -> Baseline:
        siblings = self.taxonomy.n_siblings()
        push, pull = (self.C * self.taxonomy.along_paths(each) for each in (siblings, siblings > 0))
        return Baseline(float(np.count_nonzero(siblings)), Prices(push, pull, self.form))

    def _starting_jobs(self, fit: Fit) -> list[Job]:
        return []
