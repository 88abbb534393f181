"""A model with a vector for each node of a hierarchy, which predicts from the root down."""

from dataclasses import dataclass, fields

import numpy as np
import scipy.sparse as sp

from .._io.csr import row_slice
from .._kernels.scan import Scores
from .._kernels.simd import line_aligned
from .._kernels.trees import descend
from .._planning.taxonomy import Taxonomy
from .._utils.sizes import LANES
from .linear import Model
from .scan import Selection

_TABLE_VALUES = 2**20


@dataclass(kw_only=True)
class Descent(Model):
    """A class scores minus all that its path loses to the best sibling at each step.

    So the class that the descent ends at scores zero, and the others follow by how nearly it did.
    """

    taxonomy: Taxonomy

    @classmethod
    def of(cls, model: Model, taxonomy: Taxonomy) -> "Descent":
        """From a model whose vectors are those of the nodes."""
        given = {each.name: getattr(model, each.name) for each in fields(Model)}
        return cls(**given, taxonomy=taxonomy)

    def class_vector(self, index: int) -> np.ndarray:
        """The weights that tell a class from its siblings."""
        return super().class_vector(int(self.taxonomy.class_nodes[index]))

    def _scan_classes(self, X: sp.csr_array, selection: Selection) -> None:
        (_, parents, class_nodes), n_rows = self.taxonomy, X.shape[0]
        step, n_classes = max(_TABLE_VALUES // len(parents), 1), len(class_nodes)
        for first in range(0, n_rows, step):
            rows = row_slice(X, first, min(first + step, n_rows))
            nodes = self._vector_scores(rows)
            descend(parents, nodes, np.empty(len(parents) + 1, "f4"))
            values = line_aligned(np.empty, len(nodes), -(-n_classes // LANES) * LANES)
            values[:, :n_classes], values[:, n_classes:] = nodes[:, class_nodes], -np.inf
            peaks = values.reshape(len(values), -1, LANES).max(axis=2)
            selection.take(Scores(first, 0, n_classes, values, peaks))
