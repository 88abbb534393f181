"""What every estimator takes, and how its `fit` gets from the user's data to a solver."""

import warnings
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform

import dask
import dask.array as da
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, check_scalar, column_or_1d

from .._display.plan import ShownPlan
from .._display.progress import Progress
from .._io.checkpoint import Checkpoint
from .._io.chunks import aligned, row_chunks
from .._io.folders import Address, Options
from .._io.lazy import lazy_array, unique
from .._io.targets import aligned_labels, is_lists, is_matrix
from .._io.temporary import TemporaryFolder
from .._model.fitted import RESULTS, FittedModel, TrainedSets
from .._planning.plan import Plan
from .._planning.planner import make_plan, reading_concurrency
from .._planning.taxonomy import is_missing
from .._runtime.cluster import find_workers
from .._solvers.fit import Solver
from .._solvers.loop import Callback, Stopping
from .._solvers.prepare.survey import SetFacts, Source, survey
from .._training.training import Solution, Training, WarmStart, warn_of_cold_start
from .._utils.checks import check_not_empty, check_positive
from .._utils.interrupts import interruptible
from .._utils.labels import label_array
from .._utils.memory import parse_memory_limit
from .._utils.messages import Argument, Either, Message
from .._utils.queries import column_names
from .docstrings import list_parameters
from .listing import listed
from .predictor import Predictor
from .view import plain

MAPPINGS = ("class_weight", "hierarchy")  # saved as pairs, since JSON's keys could only be text
Location = Address | None
Estimator = TypeVar("Estimator")
_FOR_SETS = Either(
    "For several, use WestonWatkinsSVC or OneVsRestSVC.",
    "For several, use --algorithm weston-watkins or one-vs-rest.",
)


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(estimator: type[Estimator]) -> type[Estimator]:
    """Write the `__init__` from whose signature scikit-learn reads an estimator's parameters."""
    return dataclass(kw_only=True, eq=False, repr=False)(estimator)


class _Credentials(dict[str, Any]):
    """Keeps its values out of the estimator's repr, which logs and notebooks hold on to."""

    def __repr__(self) -> str:
        return "{" + ", ".join(f"{key!r}: ..." for key in self) + "}"


class _Warm(NamedTuple):
    """What `warm_start` keeps of the last fit."""

    problem: dict[str, Any]
    start: WarmStart


@parameters
class BaseSVC(Predictor):
    """A linear SVM trained to a certified duality gap. Subclasses name the solver."""

    C: float = 1.0
    tol: float = 0.05
    max_iter: int = 10_000
    fit_intercept: bool = False
    class_weight: dict[Any, float] | str | None = None
    warm_start: bool = False
    random_state: Any = None
    verbose: bool | str = "auto"
    callbacks: Sequence[Callback] | None = None
    n_blocks: int | str = "auto"
    memory_limit: int | str = "auto"
    checkpoint: Location = None
    work_dir: Location = None
    storage_options: Options = None

    _role = ""  # in a search
    _if_futile: ClassVar[str] = "The columns say too little of the classes: add more features."

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("xcdask.") and cls.__doc__:
            cls.__doc__ = list_parameters(cls.__doc__)

    def __setattr__(self, name: str, value: Any) -> None:
        secret = name == "storage_options" and type(value) is dict
        super().__setattr__(name, _Credentials(value) if secret else value)

    def _own_parameters(self) -> dict[str, Any]:
        """Check the parameters that a subclass adds, and return them as JSON would hold them."""
        return {}

    def _solver(self, classes: np.ndarray) -> Solver:
        raise NotImplementedError

    def _set_solver(self, sets: SetFacts) -> Solver | None:
        """The solver for label sets, if it takes them."""
        return None

    def _solver_for(self, source: Source) -> Solver:
        if source.sets and not (solver := self._set_solver(source.sets)):
            raise ValueError(Message(f"{type(self).__name__} takes one label a row. ", _FOR_SETS))
        return solver if source.several_labels and solver else self._solver(source.classes)

    def plan(self, X: Any, y: Any) -> Plan:
        """Read the data once, and return how `fit` would cut it up. Print the result."""
        self._check_parameters()
        with interruptible(), self._training(X, y, None) as training:
            return ShownPlan.of(training.plan)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, codes: Any = None) -> Self:
        """Train on the Dask scheduler in force: local threads, or the current `Client`.

        X is a Dask array, or a SciPy, pydata sparse or NumPy matrix. y and `sample_weight` have
        one value a row, and need not be chunked as X is. For several labels a row, y is a sparse
        indicator matrix, or has a list for each row. With `codes`, a `CodeList`, the model keeps
        the titles and the ancestors of its classes.
        """
        self._check_parameters()
        checkpoint, warm = self._open_checkpoint(self.checkpoint), getattr(self, "_warm", None)
        start = warm.start if self.warm_start and warm and warm.problem == self._problem() else None
        if self.warm_start and warm and not start:
            warn_of_cold_start("a parameter that defines the problem has changed")
        data = X, y, sample_weight
        with interruptible(), self._progress(self.C) as progress:
            listing, data = listed(codes, data if codes is None else in_chunks(*data))
            with self._training(*listing.extended(*data)) as training:
                solution = self._solve(training, progress, checkpoint, start)
                start = training.hand_over(solution.model, self.warm_start)
        scheme = listing.scheme(self.classes_)
        self._adopt(replace(self._fitted, feature_names=column_names(X), scheme=scheme))
        self._warm = start and _Warm(self._problem(), start)
        self._warn_of_shortfall(solution)
        return self

    def save(
        self, store: Address, *, overwrite: bool = False, storage_options: Options = None
    ) -> None:
        """Write the fitted model to a path or an fsspec URL, for `xcdask.load`.

        It is a folder, or one file if its name ends in .zip.
        """
        self._fitted_model().save(store, overwrite, storage_options)

    def _path(
        self, values: Sequence[float], X: Any, y: Any, weights: Any
    ) -> Generator[Self, None, None]:
        """A fitted copy for each C, on the same slabs. Each lasts until the next is begun."""
        with self._progress(values[0]) as first, self._training(X, y, weights) as training:
            for number, C in enumerate(values):
                copy = type(self)(**self.get_params(deep=False) | {"C": C})
                place = self.checkpoint and f"{self.checkpoint}/C={C!r}"
                with self._progress(C) if number else closing(first) as progress:
                    solution = copy._solve(training, progress, copy._open_checkpoint(place))
                copy._warn_of_shortfall(solution)
                yield copy
                del copy._fitted  # so that these weights do not stay beside the next

    def _progress(self, C: float) -> closing[Progress]:
        title = ", ".join(filter(None, [type(self).__name__, f"C = {C:g}", self._role]))
        return closing(Progress(title, float(self.tol), self.verbose))

    def _saved_parameters(self) -> dict[str, Any]:
        parameters = super()._saved_parameters()
        for name in MAPPINGS:
            if isinstance(given := parameters.get(name), Mapping):
                parameters[name] = [(k, None if is_missing(v) else v) for k, v in given.items()]
        if not isinstance(parameters["random_state"], Integral):
            parameters["random_state"] = None
        return plain(parameters)

    def _open_checkpoint(self, place: Location) -> Checkpoint | None:
        return None if place is None else Checkpoint(place, self._settings(), self.storage_options)

    def _check_parameters(self) -> None:
        check_positive(self.C, "C")
        check_positive(self.tol, "tol")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        for name in ("fit_intercept", "warm_start"):
            check_scalar(getattr(self, name), name, (bool, np.bool_))
        if self.n_blocks != "auto":
            check_scalar(self.n_blocks, "n_blocks", Integral, min_val=1)
        if self.verbose != "auto":
            check_scalar(self.verbose, "verbose", (Integral, np.bool_))
        if not (self.class_weight in (None, "balanced") or isinstance(self.class_weight, dict)):
            raise ValueError(
                Message(
                    Argument("class_weight"),
                    f" must be a dict or 'balanced', not {self.class_weight!r}",
                )
            )
        callbacks = self.callbacks or ()
        if not (isinstance(callbacks, Sequence) and all(map(callable, callbacks))):
            raise ValueError(f"callbacks must be a list of functions, not {self.callbacks!r}")
        parse_memory_limit(self.memory_limit)
        self._own_parameters()

    def _problem(self) -> dict[str, Any]:
        """What must stay the same for one fit to start from another."""
        common = {"estimator": type(self).__name__, "fit_intercept": bool(self.fit_intercept)}
        return common | self._own_parameters()

    def _settings(self) -> dict[str, Any]:
        """What must stay the same for a fit to go on from a checkpoint."""
        seed = int(self.random_state) if isinstance(self.random_state, Integral) else None
        return self._problem() | {"C": float(self.C), "tol": float(self.tol), "random_state": seed}

    def _training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        work = TemporaryFolder(self.work_dir, self.storage_options)
        try:
            workers = find_workers(self.memory_limit, work.folder)
            concurrency = reading_concurrency(workers)
            data = in_chunks(X, y, sample_weight)
            source = survey(
                *data, self.class_weight, self.fit_intercept, concurrency, workers.memory_limit
            )
            needs = self._solver_for(source).needs(source.shape)
            n_blocks = None if self.n_blocks == "auto" else int(self.n_blocks)
            plan = make_plan(source.shape, needs, workers, n_blocks)
            seed = int(check_random_state(self.random_state).randint(2**31))
        except BaseException:
            work.close()
            raise
        return Training(source, plan, workers, work, seed)

    def _solve(
        self,
        training: Training,
        progress: Progress,
        checkpoint: Checkpoint | None,
        warm: WarmStart | None = None,
    ) -> Solution:
        solver, tol = self._solver_for(training.source), float(self.tol)
        stopping = Stopping(tol, int(self.max_iter), tuple(self.callbacks or ()))
        progress.planned(training.plan)
        with training.holding(checkpoint):
            solution = training.solve(solver, stopping, progress, checkpoint, warm)
        certificate, history, sets = solution.certificate, solution.history, training.source.sets
        results = len(history), history, certificate.primal, certificate.dual, certificate.gap
        fitted = FittedModel(
            solution.model,
            training.source.X.shape[1],
            self._public_name(),
            self._saved_parameters(),
            dict(zip(RESULTS, results, strict=True)),
            sets and TrainedSets(sets.form, sets.class_rows, sets.n_rows, self._set_share),
            memory_limit=self.memory_limit,
        )
        self._adopt(fitted).plan_ = ShownPlan.of(solution.plan)
        return solution

    def _warn_of_shortfall(self, solution: Solution) -> None:
        if self.duality_gap_ <= self.tol:
            if solution.certificate.futile:  # it is the optimum, but of no use
                warnings.warn(Message(*self._advice(solution)), stacklevel=3)
            return
        stopped = f"Stopped after {self.n_iter_} passes at a duality gap of {self.duality_gap_:.3g}"
        message = Message(stopped, ", short of ", Argument("tol", float(self.tol)), ". ")
        message = Message(*message.parts, *self._advice(solution))
        warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _advice(self, solution: Solution) -> tuple[Any, ...]:
        if solution.certificate.futile:
            return "No weights do better than none, so the model is empty. ", self._if_futile
        if self.n_iter_ < self.max_iter:
            return ("A callback asked for that.",)
        if solution.stall:
            return solution.stall.parts
        if solution.row_length > 3:
            cause = f"The likely cause is that rows have length {solution.row_length:.3g}"
            return cause, ": scale them to 1", Either(".", ", as --tfidf does for counts.")
        lower = (", or lower ", Argument("C")) * (self.C * solution.row_length**2 > 2)
        return "Raise ", Argument("max_iter"), " or ", Argument("tol"), *lower, "."


class DenseSVC(BaseSVC):
    """One whose weights are dense by nature."""

    @cached_property
    def coef_(self) -> np.ndarray:
        """The weights, classes by columns, in NumPy. Built on first use, whatever the limit."""
        return self._fitted_model().weights.coefficients(self.n_features_in_).toarray()


def in_chunks(X: Any, y: Any, sample_weight: Any) -> tuple[da.Array, da.Array, da.Array]:
    """What `fit` was given, as Dask arrays whose chunks match."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    rows = row_chunks(X)
    check_not_empty(rows.shape)
    if not (dask.is_dask_collection(y) or is_matrix(y) or is_lists(y)):
        # As an array, or pandas' own integers would become floats.
        y = column_or_1d(label_array(y), warn=True)
    y = aligned_labels(y, rows)
    if sample_weight is not None:
        return rows, y, aligned(sample_weight, rows, "sample_weight")
    calls = [(np.ones, size) for size in rows.chunks[0]]
    ones = lazy_array(unique("ones"), calls, rows.chunks[0], np.empty(0))
    return rows, y, ones
