"""How a model with levels fares at each, and how the answers of two models differ."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest

from .._io.chunks import aligned, as_array
from .._io.targets import aligned_labels
from .._model.answers import Question
from .._model.levels import NO_LEVEL
from .._model.remembered import FORGOTTEN
from .._runtime.reductions import reduce_chunks
from .._utils.label_sets import LabelSets, hits
from .._utils.tally import Tally
from .answers import found_in_order, put_to
from .counts import ratio
from .holdout import keys_and_units
from .pipeline import ranked_labels, steps_of, svc_and_rows


class ByLevel(NamedTuple):
    """Shares of all the rows. Levels go from the coarsest to the full codes."""

    accuracy: np.ndarray  # (levels,): of the best class's ancestors
    coded: np.ndarray  # (precisions, levels): with their deepest safe code there
    right: np.ndarray  # the same, and right
    remembered: float

    def figures(self) -> dict[str, float]:
        """As `evaluate` names them, for one precision or none."""
        names = [*(f"level_{n}" for n in range(1, len(self.accuracy))), "full"]
        figures = {f"{name}_accuracy": self.accuracy[at] for at, name in enumerate(names[:-1])}
        for coded, right in zip(self.coded, self.right, strict=True):
            figures |= {"coded": coded.sum(), "coded_precision": ratio(right.sum(), coded.sum())}
            for name, share, precision in zip(names, coded, ratio(right, coded), strict=True):
                figures |= {f"{name}_coded": share, f"{name}_precision": precision}
        figures |= {"remembered": self.remembered} if self.remembered else {}
        return {name: float(value) for name, value in figures.items()}


def by_level(model: Any, X: Any, y: Any, precisions: Sequence[float], confidence: float) -> ByLevel:
    """Of the answers that the model would give at each precision, by its own thresholds."""
    fitted = steps_of(model)[-1]._fitted_model()
    if fitted.sets:
        raise ValueError("The shares that are coded are those of a model of one label a row")
    scheme, labels = fitted.scheme, fitted.weights.classes
    thresholds = [np.ravel(fitted.safe(each, confidence).probability) for each in precisions]
    n_levels = 1 + (len(scheme.ancestors) if scheme else 0)
    accuracy, counts = np.zeros(n_levels), np.zeros((2, len(precisions), n_levels))
    answerer = put_to(model, Question(1, probabilities=bool(thresholds)))
    n_rows = n_remembered = 0
    for (classes, scores), keys, _, truth in found_in_order(answerer, model, X, y=y):
        best, is_known = classes[:, 0], np.zeros(len(classes), bool)
        if keys is not None:
            is_known = (recalled := fitted.remembered.recall(keys)) != FORGOTTEN
            best = np.where(is_known, recalled, best)
        is_right = hits(LabelSets.of(truth), LabelSets.of(labels[best]))[:, None]
        if n_levels > 1:
            true_nodes = scheme.nearest(truth)[:, None]
            accuracy[:-1] += scheme.is_under(true_nodes, scheme.ancestors[:, best].T).sum(axis=0)
        if thresholds:
            found = fitted.candidates(classes, scores)
            if n_levels > 1:
                is_right = np.hstack([scheme.is_under(true_nodes, found.nodes[:, :-1]), is_right])
        for at, least in enumerate(thresholds):
            levels = np.where(is_known, n_levels - 1, found.deepest(least))
            rows = np.flatnonzero(levels != NO_LEVEL)
            for sums, marks in zip(counts, (None, is_right[rows, levels[rows]]), strict=True):
                sums[at] += np.bincount(levels[rows], marks, n_levels)
        n_rows, n_remembered = n_rows + len(best), n_remembered + is_known.sum()
    return ByLevel(accuracy / n_rows, counts[0] / n_rows, counts[1] / n_rows, n_remembered / n_rows)


def compare(model: Any, other: Any, X: Any, y: Any, *, groups: Any = None) -> dict[str, float]:
    """How the best classes of `model` differ from those of `other`, such as the one it replaces.

    It counts the rows whose answer has `changed`, and those that are now `better` and `worse`.
    `p_value` is how often two equally good models would differ so much, by a sign test in which
    copies of a row, or the rows of one of the `groups`, count once.
    """
    return compared((model, X), (other, X), y, groups)


def compared(new: tuple[Any, Any], old: tuple[Any, Any], y: Any, groups: Any) -> dict[str, float]:
    """The same, where each model has the rows in a form of its own."""
    ours, theirs = (as_array(ranked_labels(*each, 1))[:, 0] for each in (new, old))
    rows = svc_and_rows(*new)[1]
    _, units = keys_and_units(rows, None if groups is None else aligned(groups, rows, "groups"), 0)
    arrays = [
        ours,
        *(aligned(each, ours, "X") for each in (theirs, units)),
        aligned_labels(y, ours),
    ]
    _, (changed, better, worse) = reduce_chunks("compare", _changes, Tally.plus, arrays)
    wins, losses = int((better > worse).sum()), int((better < worse).sum())
    p_value = float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0
    counts = {"changed": changed.sum(), "better": better.sum(), "worse": worse.sum()}
    return {name: int(count) for name, count in counts.items()} | {"p_value": p_value}


def _changes(ours: np.ndarray, theirs: np.ndarray, units: np.ndarray, y: Any) -> Tally:
    truth, ours_, theirs_ = LabelSets.of(y), LabelSets.of(ours), LabelSets.of(theirs)
    differs, now, before = ~hits(theirs_, ours_), hits(truth, ours_), hits(truth, theirs_)
    keys, places = np.unique(units[differs], return_inverse=True)
    marks = differs, now & ~before, before & ~now
    return Tally(keys, np.array([np.bincount(places, each[differs], len(keys)) for each in marks]))
