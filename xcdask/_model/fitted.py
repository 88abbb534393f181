"""A fitted model, whole: what estimators, pipelines, servers, stores and pickles all hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
import scipy.sparse as sp
from dask.system import CPU_COUNT

from .._io.csr import as_csr
from .._io.folders import Address, Options
from .._io.parcels import Held
from .._io.saved_model import VERSION, read_model, weights_of, write_model
from .._kernels.arrays import csr_view
from .._kernels.columns import ColumnMap
from .._planning.plan import Workers
from .._planning.planner import scoring_concurrency
from .._planning.taxonomy import Taxonomy
from .._utils.label_sets import Form
from .._utils.memory import limit_for
from .._utils.messages import Argument, Message
from .._utils.queries import check_names, check_width
from .calibration import FEWEST_ROWS, NOT_CALIBRATED, Calibration, Outcomes
from .descent import Descent
from .features import Arrays, Facts, Text, Tfidf, decoded_features
from .levels import Candidates, Levels
from .linear import Blocks, Model, panels_fit
from .remembered import Remembered
from .scheme import Scheme
from .sets import predicted_sets
from .thresholds import NO_EVIDENCE, Evidence, Threshold

Scoring = Callable[..., tuple[np.ndarray, ...]]
"""A function of the weights and of some rows."""

RESULTS = ("n_iter_", "history_", "primal_objective_", "dual_objective_", "duality_gap_")
_TAXONOMY = ("nodes", "node_parents", "class_nodes")
_REMEMBERED = ("remembered_keys", "remembered_classes")


class TrainedSets(NamedTuple):
    """What a model keeps of the label sets that it was fitted to."""

    form: Form  # in which to predict
    class_rows: np.ndarray  # from which propensities follow
    n_rows: int
    share: float  # a set's classes score over this share of the best score


@dataclass(frozen=True, eq=False)
class FittedModel:
    """It needs no scikit-learn. docs/formats.md says what each part is."""

    weights: Model
    n_features: int
    estimator: str
    parameters: Facts  # those of the fit, whatever has been set since
    results: Facts
    sets: TrainedSets | None = None
    calibration: Calibration | None = None
    feature_names: np.ndarray | None = None
    features: Tfidf | Text | None = None  # the step before the weights
    memory_limit: int | str = "auto"
    evidence: Evidence | None = None  # for a threshold
    scheme: Scheme | None = None
    levels: Levels | None = None  # if it is calibrated, and its classes have ancestors
    remembered: Remembered | None = None

    @classmethod
    def open(
        cls, store: Address, options: Options, memory_limit: int | str, embed: Address | None
    ) -> "FittedModel":
        """From a store, with its weights not read yet. `embed` is a folder that has its encoder."""
        fitted = cls.decoded(*read_model(store, options), memory_limit)
        if embed is None:
            return fitted
        if not (isinstance(text := fitted.features, Text) and text.layout.encoder):
            raise ValueError(Message(f"{store} has no encoder, so takes no ", Argument("embed")))
        layout = text.layout._replace(encoder=text.layout.encoder.started(embed))
        parameters = text.parameters | {"embed": str(embed)}
        return replace(fitted, features=text._replace(layout=layout, parameters=parameters))

    def save(self, store: Address, overwrite: bool, options: Options) -> None:
        """Write it, a block of weights at a time."""
        write_model(store, *self._encoded(), self.weights.block_matrices(), overwrite, options)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what a store would, weights and all, and so names no class of ours."""
        blocks = [(b.data, b.indices, b.indptr, b.shape[1]) for b in self.weights.block_matrices()]
        return unpickled, (VERSION, *self._encoded(), blocks, self.memory_limit)

    def rows(self, X: Any) -> sp.csr_array:
        """What the weights score, for input in memory."""
        if self.features:
            return self.features.rows(X)
        check_names(self.feature_names, X)
        check_width(rows := as_csr(X), self.n_features, self.estimator)
        return rows

    def answering(self) -> Scoring:
        """Gives first a column with each row's best class, or with its set."""
        return partial(predicted_sets, share=self.sets.share) if self.sets else self.ranking(1)

    def ranking(self, k: int, probabilities: bool = False) -> Scoring:
        """Gives the k best classes, their scores, and then any probabilities."""
        best = self.calibrated().top_k if probabilities else Model.top_k
        return partial(best, k=min(k, len(self.weights.classes)))

    def calibrated(self) -> Calibration:
        """Raises unless it is."""
        if self.calibration is None:
            raise ValueError(NOT_CALIBRATED)
        return self.calibration

    def with_calibration(self, outcomes: Outcomes) -> "FittedModel":
        """From how it fared on held-out rows, or how fits like it did."""
        if (n_rows := len(outcomes.scores)) < FEWEST_ROWS:
            raise ValueError(
                f"Calibration takes at least {FEWEST_ROWS} different rows that the model was not "
                f"trained on, and hundreds for bold probabilities, but there are {n_rows}"
            )
        calibration = Calibration.fitted(outcomes, one_label=not self.sets)
        chances, levels = calibration.cross_fitted(outcomes, len(self.weights.classes)), None
        if self.scheme and len(self.scheme.ancestors):
            if not outcomes.truth.ndim == 1:
                raise ValueError("A model with levels is calibrated on rows of one label each")
            levels = Levels.fitted(self.scheme, calibration, outcomes, chances[:, 0])
        evidence = calibration.evidence(chances, outcomes)
        return replace(self, calibration=calibration, evidence=evidence, levels=levels)

    def threshold(self, precision: float, confidence: float) -> Threshold:
        """By the rows of its calibration."""
        self.calibrated()
        if self.evidence is None:
            raise ValueError(NO_EVIDENCE)
        return self.evidence.threshold(precision, confidence)

    def safe(self, precision: float, confidence: float) -> Threshold:
        """The same; but with levels, there is a probability for each."""
        if self.levels and self.evidence:
            return self.levels.tested(self.evidence.n_rows, precision, confidence)
        return self.threshold(precision, confidence)

    def candidates(self, classes: np.ndarray, scores: np.ndarray) -> Candidates:
        """From each row's best classes, in order, and their scores."""
        calibration = self.calibrated()
        if self.levels and self.scheme:
            return self.levels.candidates(self.scheme, calibration, classes, scores)
        chances = calibration.of_ranked(scores, len(self.weights.classes))
        return Candidates(classes[:, :1], chances[:, :1])

    def edited(self, weights: Model) -> "FittedModel":
        """With other weights, for which neither the gap nor a calibration holds."""
        results = self.results | {"primal_objective_": None, "duality_gap_": None}
        void: Any = dict.fromkeys(["calibration", "evidence", "levels"])
        return replace(self, weights=weights, results=results, **void)

    @classmethod
    def decoded(
        cls, facts: Facts, arrays: Arrays, blocks: Blocks, memory_limit: int | str
    ) -> "FittedModel":
        """From any version of the format, since each has only added to the last."""
        sets, calibration = facts.get("label_sets"), facts.get("calibration")
        return cls(
            _weights(facts, arrays, blocks, memory_limit),
            facts["n_features"],
            facts["estimator"],
            facts["parameters"],
            facts["results"],
            sets and TrainedSets(sets["form"], arrays["class_rows"], sets["rows"], sets["share"]),
            calibration and Calibration(**calibration),
            arrays.get("feature_names"),
            decoded_features(facts, arrays),
            memory_limit,
            Evidence(facts["evidence_rows"], arrays["evidence"]) if "evidence" in arrays else None,
            Scheme.decoded(arrays),
            Levels.decoded(arrays),
            Remembered(*map(arrays.__getitem__, _REMEMBERED)) if _REMEMBERED[0] in arrays else None,
        )

    def _encoded(self) -> tuple[Facts, Arrays]:
        weights = self.weights
        facts, arrays = self.features.encoded() if self.features else ({}, {})
        facts |= {"estimator": self.estimator, "parameters": self.parameters}
        facts |= {"results": self.results, "n_features": self.n_features}
        facts["intercept"] = weights.columns.intercept
        arrays |= {"classes": weights.classes, "columns": weights.columns.originals}
        arrays |= {"shared": weights.shared, "scale": weights.scale}
        if self.feature_names is not None:
            arrays["feature_names"] = self.feature_names.astype(str)
        if sets := self.sets:
            facts["label_sets"] = {"form": sets.form, "rows": sets.n_rows, "share": sets.share}
            arrays["class_rows"] = sets.class_rows
        if self.calibration:
            facts["calibration"] = self.calibration._asdict()
        if self.evidence:
            facts["evidence_rows"], arrays["evidence"] = self.evidence
        for part in filter(None, [self.scheme, self.levels]):
            arrays |= part.encoded()
        arrays.update(zip(_REMEMBERED, self.remembered or (), strict=False))
        if isinstance(weights, Descent):
            arrays.update(zip(_TAXONOMY, weights.taxonomy, strict=True))
        return facts, arrays


def unpickled(
    version: int, facts: Facts, arrays: Arrays, blocks: list[Any], memory_limit: int | str
) -> FittedModel:
    """Pickles name this function."""
    if version > VERSION:
        raise ValueError(f"This pickle has model format version {version}: upgrade xcdask")
    held = tuple(Held(weights_of(csr_view(*block))) for block in blocks)
    return FittedModel.decoded(facts, arrays, held, memory_limit)


def _weights(facts: Facts, arrays: Arrays, blocks: Blocks, memory_limit: int | str) -> Model:
    """For this process's threads. Asking Dask for its scheduler would import `distributed`."""
    threads = dask.config.get("num_workers", None) or CPU_COUNT
    workers = Workers(threads, threads, limit_for(memory_limit), True)
    columns = ColumnMap.of(arrays["columns"], facts["intercept"])
    block_bytes = max(block.nbytes for block in blocks)
    concurrency, spare = scoring_concurrency(workers, columns.n_columns, block_bytes)
    roomy = panels_fit(blocks, columns, len(arrays["scale"]), spare)
    vectors = arrays["shared"], arrays["scale"], columns, arrays["classes"]
    model = Model(blocks, *vectors, spare if roomy else block_bytes, roomy, concurrency)
    if _TAXONOMY[0] in arrays:
        return Descent.of(model, Taxonomy(*(arrays[name] for name in _TAXONOMY)))
    return model
