"""What a model store holds, as the parts that predict. None of them needs scikit-learn."""

from typing import Any, NamedTuple

import dask
import numpy as np
from dask.system import CPU_COUNT

from .._io.folders import Address, Options
from .._io.saved_model import read_model
from .._io.tables.layout import Layout
from .._kernels.columns import ColumnMap
from .._planning.plan import Workers
from .._planning.planner import scoring_concurrency
from .._planning.taxonomy import Taxonomy
from .._runtime.memory import limit_for, machine_memory
from .calibration import Calibration
from .descent import Descent
from .idf import IdfTable
from .linear import Model, panels_fit
from .scaling import Scaling

TAXONOMY = ("nodes", "node_parents", "class_nodes")
FEATURE_NAMES = ("feature_names", "tfidf_feature_names")


class Stored(NamedTuple):
    """A model store, with its weights not read yet."""

    facts: dict[str, Any]
    names: dict[str, np.ndarray]
    model: Model

    @classmethod
    def open(cls, store: Address, options: Options, memory_limit: int | str) -> "Stored":
        """For this process's threads. Asking Dask for its scheduler would import `distributed`."""
        threads = dask.config.get("num_workers", None) or CPU_COUNT
        workers = Workers(threads, threads, limit_for(memory_limit, machine_memory()), True)
        facts, names, blocks = read_model(store, options)
        columns = ColumnMap.of(names["columns"], facts["intercept"])
        block_bytes = max(block.nbytes for block in blocks)
        concurrency, spare = scoring_concurrency(workers, columns.n_columns, block_bytes)
        roomy = panels_fit(blocks, columns, len(names["scale"]), spare)
        model = Model(
            blocks,
            names["shared"],
            names["scale"],
            columns,
            names["classes"],
            spare if roomy else block_bytes,
            roomy,
            concurrency,
        )
        if TAXONOMY[0] in names:
            model = Descent.of(model, Taxonomy(*(names[name] for name in TAXONOMY)))
        return cls(facts, names, model)

    @property
    def calibration(self) -> Calibration | None:
        """None unless the model was calibrated."""
        return Calibration(**self.facts["calibration"]) if "calibration" in self.facts else None

    @property
    def idf(self) -> IdfTable:
        """That of a pipeline's first step."""
        unseen = (self.facts.get("text") or self.facts["tfidf"])["unseen_idf"]
        return IdfTable(self.names["tfidf_columns"], self.names["tfidf_idf"], unseen)

    @property
    def text(self) -> tuple[Layout, Scaling]:
        """How a model of texts makes its rows."""
        scaling = Scaling(self.idf, self.names["number_centres"], self.names["number_factors"])
        return Layout.from_json(self.facts["text"]["layout"]), scaling
