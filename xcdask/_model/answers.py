"""What may be asked of a model for each row, and the columns that answer it."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._io.tables.cells import is_empty
from .._utils.messages import Argument, Either, Message
from .._utils.queries import check_count, check_share
from .calibration import DEPTH
from .fitted import FittedModel, Scoring
from .levels import NO_LEVEL
from .linear import Model
from .remembered import FORGOTTEN, promoted
from .scheme import UNKNOWN, Among, Scheme
from .thresholds import CONFIDENCE

Columns = dict[str, np.ndarray]  # with None for an empty label, and NaN for an empty number
_RESTRICTIONS = Argument("within"), ", ", Argument("allowed"), " or ", Argument("excluded")


class Question(NamedTuple):
    """As `write_answers` takes it."""

    top_k: int | None = None
    scores: bool = False
    probabilities: bool | None = None
    min_probability: float | None = None
    precision: float | None = None
    confidence: float = CONFIDENCE
    reasons: int = 0
    allowed: Sequence[Any] | None = None
    excluded: Sequence[Any] | None = None
    has_within: bool = False

    @property
    def restricts(self) -> bool:
        """Whether some classes may not be given."""
        return self.has_within or self.allowed is not None or self.excluded is not None

    def put_to(self, fitted: FittedModel) -> "Answerer":
        """With its defaults settled. Raises if the model cannot answer it."""
        check_count(self.reasons, "reasons", least=0)
        if (least := self.min_probability) is not None:
            check_share(least, "min_probability")
        needs_chances = self.probabilities or (least, self.precision) != (None, None)
        if self.restricts and (needs_chances or self.reasons):
            cause = "Probabilities, precision and reasons are those of a choice among all classes"
            raise ValueError(Message(cause, ", and do not hold with ", *_RESTRICTIONS))
        if needs_chances:
            fitted.calibrated()
        thresholds = None
        if self.precision is not None:
            found, _, refusal = fitted.safe(self.precision, self.confidence)
            if refusal:
                raise ValueError(refusal)
            found = np.maximum(found, least or 0)
            least, thresholds = float(found.flat[-1]), found if fitted.levels else None
        if not fitted.sets or self.top_k is not None:
            check_count(k := 1 if self.top_k is None else self.top_k, "top_k")
            shown = self.probabilities is not False and not self.restricts and fitted.calibration
            self = self._replace(top_k=k, probabilities=bool(shown))
        elif self.probabilities or self.scores or self.reasons or self.restricts:
            cause = "This model answers with sets of labels. For scores, probabilities, reasons or"
            advice = " a choice among some classes, rank them: give ", Argument("top_k"), " too."
            raise ValueError(Message(cause, *advice))
        among = self._among(fitted) if self.restricts else None
        return Answerer(fitted, self._replace(min_probability=least), thresholds, among)

    def _among(self, fitted: FittedModel) -> tuple[Scheme, np.ndarray]:
        scheme = fitted.scheme or Scheme.flat(fitted.weights.classes)
        if self.has_within and (scheme.taxonomy.parents < 0).all():
            how = Either("codes that have levels or a hierarchy", "--levels or --hierarchy")
            raise ValueError(Message(Argument("within"), " needs a model trained with ", how))
        is_allowed = np.ones(len(scheme.classes), bool)
        for name, codes in (("allowed", self.allowed), ("excluded", self.excluded)):
            if codes is not None:
                is_allowed &= _listed(scheme, codes, name) == (name == "allowed")
        if not is_allowed.any():
            raise ValueError("No class is both allowed and not excluded")
        return scheme, is_allowed


class _Ranks(NamedTuple):
    """(rows, ranks)."""

    codes: np.ndarray  # places among the classes, or among the nodes of a scheme
    is_given: np.ndarray
    chances: np.ndarray
    scores: np.ndarray

    def put_first(self, rows: np.ndarray, codes: np.ndarray, chances: Any, scores: Any) -> None:
        firsts: tuple[Any, ...] = codes, True, chances, scores
        for table, values in zip(self, firsts, strict=True):
            table[:, 0] = np.where(rows, values, table[:, 0])


@dataclass(frozen=True)
class Answerer:
    """A question that a model can answer. Workers run its `scoring`, and the client the rest."""

    fitted: FittedModel
    asked: Question
    thresholds: np.ndarray | None  # for each level, if an answer may be an ancestor
    among: tuple[Scheme, np.ndarray] | None  # whether each class is allowed

    @property
    def depth(self) -> int:
        """How many of a row's best classes it takes. For the model's own sets, none."""
        k, _, shown, least = self.asked[:4]
        n_classes = len(self.fitted.weights.classes)
        return min(max(k or 0, DEPTH * bool(shown or least is not None)), n_classes)

    def scoring(self) -> Scoring:
        """With a question that `has_within`, it takes those cells after the rows."""
        return partial(_ranked, self.depth, self.among) if self.depth else self.fitted.answering()

    def columns(self, found: Sequence[np.ndarray], keys: Any = None, within: Any = None) -> Columns:
        """From what `scoring` gave, and the rows' `text_keys` if the model remembers texts."""
        if not self.depth:
            return {"labels": found[0][:, 0]}
        (classes, scores), least = found, self.asked.min_probability
        labels, chances = self.fitted.weights.classes, np.full(scores.shape, np.nan, "f4")
        if self.asked.probabilities or least is not None:
            chances = self.fitted.calibrated().of_ranked(scores, len(labels))
        is_given = np.isfinite(scores) if least is None else chances >= least
        if self.asked.top_k is None:
            sets = map(sorted, map(compress, labels[classes].tolist(), is_given))
            return {"labels": np.fromiter(map(tuple, sets), object, len(classes))}
        ranks = _Ranks(classes, is_given, chances, np.where(scores > -np.inf, scores, np.nan))
        is_known, marks = np.zeros(len(classes), bool), {}
        if self.fitted.remembered:
            recalled = self.fitted.remembered.recall(keys)
            is_known = marks["remembered"] = self._may_give(recalled, within)
            ranks = _Ranks(*promoted(recalled, is_known, *ranks))
            ranks.put_first(is_known, recalled, np.nan, np.nan)
        if scheme := self.fitted.scheme:
            ranks = ranks._replace(codes=scheme.taxonomy.class_nodes[ranks.codes])
        if not scheme or self.thresholds is None:
            names = labels if not scheme else scheme.labels
            return dict(self._by_rank(names, ranks)) | marks
        candidates = self.fitted.candidates(classes, scores)
        levels = np.where(is_known, NO_LEVEL, candidates.deepest(self.thresholds))
        nodes, of_nodes = (each[np.arange(len(levels)), levels] for each in candidates)
        same_scores = np.where(nodes == ranks.codes[:, 0], ranks.scores[:, 0], np.nan)
        ranks.put_first(levels != NO_LEVEL, nodes, of_nodes, same_scores)
        is_full = (levels == len(scheme.ancestors)) | (scheme.ends[nodes] == nodes + 1)
        marks = {"full": is_known | (is_full & (levels != NO_LEVEL))} | marks
        return dict(self._by_rank(scheme.taxonomy.names, ranks)) | marks

    def _may_give(self, recalled: np.ndarray, within: Any) -> np.ndarray:
        is_known = recalled != FORGOTTEN
        if self.among:
            scheme, is_allowed = self.among
            nodes = _nodes_within(scheme, within, len(recalled))
            is_known &= is_allowed[recalled] & scheme.is_within(recalled, nodes)
        return is_known

    def _by_rank(self, names: np.ndarray, ranks: _Ranks) -> Iterator[tuple[str, np.ndarray]]:
        scheme, by_rank = self.fitted.scheme, zip(*(each.T for each in ranks), strict=True)
        for rank, (codes, is_given, chances, scores) in enumerate(
            islice(by_rank, self.asked.top_k), 1
        ):
            yield f"label_{rank}", emptied(names[codes], ~is_given)
            if scheme and len(scheme.titles):
                yield f"title_{rank}", emptied(scheme.titles[codes], ~is_given)
            if self.asked.probabilities:
                yield f"probability_{rank}", chances
            if self.asked.scores:
                yield f"score_{rank}", scores


def emptied(values: np.ndarray, where: Any) -> np.ndarray:
    """As objects, with None in those places."""
    return np.where(where, np.array(None), values)


def _ranked(
    k: int, among: Any, model: Model, X: sp.csr_array, within: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    if not among:
        return model.ranked(X, k)
    nodes = _nodes_within(among[0], within, X.shape[0])
    return model.ranked(X, k, lambda best: Among(best, among[0], among[1], nodes))


def _nodes_within(scheme: Scheme, cells: Any, n_rows: int) -> np.ndarray:
    if cells is None:
        return np.full(n_rows, UNKNOWN)
    if len(cells) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but within has {len(cells):,} values")
    cells = ["" if is_empty(cell) else cell for cell in cells]
    for cell in compress(cells, (nodes := scheme.nodes(cells)) == UNKNOWN):
        if str(cell).strip():
            known = scheme.taxonomy.names[scheme.taxonomy.parents < 0][:3].tolist()
            cause = f" has {str(cell)!r}, which is no code of the model. Those are such as {known}."
            raise ValueError(Message(Argument("within"), cause))
    return nodes


def _listed(scheme: Scheme, codes: Sequence[Any], name: str) -> np.ndarray:
    """Whether each class is among the codes, or lies below one of them."""
    if isinstance(codes, str):
        raise TypeError(f"{name} is a single text: put it in a list")
    if unknown := [*compress(codes, (nodes := scheme.nodes(codes)) == UNKNOWN)]:
        cause = f" has {len(unknown):,} code(s) that the model lacks, such as {str(unknown[0])!r}"
        if len(unknown) == len(nodes):
            raise ValueError(Message(Argument(name), cause, ", and no others"))
        warnings.warn(Message(Argument(name), cause), stacklevel=5)
    return scheme.classes_under(nodes[nodes != UNKNOWN])
