"""What every estimator takes, and how its `fit` gets from the user's data to a solver."""

import warnings
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, Self, TypeVar, dataclass_transform

import dask.array as da
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, check_scalar, column_or_1d

from .._checks import check_not_empty, check_positive
from .._graph.ledger import Key
from .._graph.workers import find_workers, parse_memory_limit, release_memory
from .._kernels.columns import ColumnMap
from .._model import Model, panels_fit
from .._plan import Plan, make_plan, reading_concurrency
from .._solvers import keys
from .._solvers.fit import Solver
from .._solvers.loop import Request, Result, solve
from .._solvers.progress import Callback, Watch
from .._solvers.regroup import Source
from .._solvers.survey import Survey, survey
from .._storage.checkpoint import Checkpoint, Snapshot
from .._storage.chunks import aligned, row_chunks
from .._storage.folders import Address, Options
from .._storage.parcels import Parcel, Stored
from .._storage.workspace import Workspace
from .predictor import Predictor
from .saving import parameters_to_save, save
from .view import View

Location = Address | None
Estimator = TypeVar("Estimator")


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
    snapshot: Snapshot
    workspace: Workspace


@parameters
class BaseSVC(View, Predictor):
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

    def __setattr__(self, name: str, value: Any) -> None:
        secret = name == "storage_options" and type(value) is dict
        super().__setattr__(name, _Credentials(value) if secret else value)

    def _own_parameters(self) -> dict[str, Any]:
        """Check the parameters that a subclass adds, and return them as JSON would hold them."""
        return {}

    def _solver(self, classes: np.ndarray) -> Solver:
        raise NotImplementedError

    def plan(self, X: Any, y: Any) -> Plan:
        """Read the data once, and return how `fit` would cut it up. Print the result."""
        self._check_parameters()
        workspace = Workspace(self.work_dir, self.storage_options)
        try:
            return self._request(X, y, None, workspace).plan
        finally:
            workspace.close()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the Dask scheduler in force: local threads, or the current `Client`.

        X is a Dask array, or a SciPy, pydata sparse or NumPy matrix. y and `sample_weight` have
        one value a row, and need not be chunked as X is.
        """
        self._check_parameters()
        checkpoint, warm = self._open_checkpoint(self.checkpoint), getattr(self, "_warm", None)
        suits = self.warm_start and warm and warm.problem == self._problem()
        workspace = Workspace(self.work_dir, self.storage_options)
        try:
            request = self._request(X, y, sample_weight, workspace)
            result = solve(request, checkpoint, warm.snapshot if warm and suits else None)
            self._hold(request, result)
            self._tidy(result, workspace)
        except BaseException:
            workspace.close()
            raise
        release_memory()
        self._warn_of_shortfall(result)
        return self

    def save(
        self, store: Address, *, overwrite: bool = False, storage_options: Options = None
    ) -> None:
        """Write the fitted model to a path or an fsspec URL, for `xcdask.load`."""
        save(self, store, overwrite, storage_options)

    def _fit_each(
        self, values: Sequence[float], X: Any, y: Any, weights: Any
    ) -> Generator[None, None, None]:
        """Fit at each C in turn, on the same slabs. A model lasts only until the next is begun."""
        with closing(Workspace(self.work_dir, self.storage_options)) as workspace:
            request, result = self._request(X, y, weights, workspace), None
            for self.C in values:
                place = self.checkpoint and f"{self.checkpoint}/C={self.C!r}"
                request = request._replace(solver=self._solver(request.source.classes))
                result = solve(request, self._open_checkpoint(place), result)
                self._hold(request, result)
                self._warn_of_shortfall(result)
                yield
                del self._model  # so that these weights do not stay beside the next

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
                f"class_weight must be a dict or 'balanced', not {self.class_weight!r}"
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
        """What must stay the same for a checkpoint to lead to the same weights."""
        numbers = {"n_blocks": self.n_blocks, "random_state": self.random_state}
        numbers = {name: int(n) if isinstance(n, Integral) else None for name, n in numbers.items()}
        return self._problem() | {"C": float(self.C), "tol": float(self.tol)} | numbers

    def _request(self, X: Any, y: Any, sample_weight: Any, workspace: Workspace) -> Request:
        workers = find_workers(self.memory_limit, workspace.folder)
        concurrency = reading_concurrency(workers)
        X, y, sample_weight = in_chunks(X, y, sample_weight)
        found = survey(X, y, sample_weight, self.fit_intercept, concurrency)
        n_blocks = None if self.n_blocks == "auto" else int(self.n_blocks)
        solver = self._solver(found.classes)
        plan = make_plan(found.shape, solver.needs(found.shape), workers, n_blocks)
        columns = ColumnMap.of(found.columns, self.fit_intercept)
        return Request(
            solver,
            Source(X, y, sample_weight, found.classes, self._class_weights(found), columns),
            found.shape,
            workers,
            plan,
            workspace,
            int(check_random_state(self.random_state).randint(2**31)),
            float(self.tol),
            int(self.max_iter),
            Watch(type(self).__name__, self.verbose, tuple(self.callbacks or ())),
        )

    def _class_weights(self, found: Survey) -> np.ndarray:
        if self.class_weight == "balanced":
            mass = found.class_mass.astype("f4").astype("f8")  # its last bits follow the chunks
            share = mass.sum() / np.count_nonzero(mass)
            return np.divide(share, mass, out=np.zeros_like(mass), where=mass > 0)
        given: Any = self.class_weight or {}
        classes = found.classes.tolist()
        # As in scikit-learn: a fold may lack some classes, but a mistyped label is an error.
        if (unknown := given.keys() - set(classes)) and set(classes) - given.keys():
            raise ValueError(f"class_weight names {unknown.pop()!r}, which is not a class of y")
        weights = np.array([given.get(label, 1) for label in classes], "f8")
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError("class_weight must be finite, and not negative")
        return weights

    def _hold(self, request: Request, result: Result) -> None:
        ledger, plan, certificate = result.fit.ledger, result.fit.plan, result.certificate
        blocks, source = tuple(_weights_of(result).values()), request.source
        gains = np.ones(plan.blocks[-1].classes.stop)
        if keys.GAINS in ledger.parcels:
            gains = ledger.read(keys.GAINS)[0]
        model = Model(
            blocks,
            ledger.read(keys.SHARED)[0] if keys.SHARED in ledger.parcels else np.empty(0, "f4"),
            certificate.scale * gains,
            source.columns,
            source.classes,
            plan.block_bytes,
            panels_fit(blocks, source.columns, len(gains), plan.resident_bytes),
            plan.concurrency,
        )
        self._set_model(model, source.X.shape[1])
        self.plan_, self.history_, self.n_iter_ = plan, result.history, len(result.history)
        self.primal_objective_, self.dual_objective_ = certificate.primal, certificate.dual
        self.duality_gap_, self._fitted_with = certificate.gap, parameters_to_save(self)

    def _tidy(self, result: Result, workspace: Workspace) -> None:
        """Delete every work file that neither the model nor a warm start needs."""
        ledger = result.fit.ledger
        needed = result.snapshot.parcels if self.warm_start else _weights_of(result)
        if any(isinstance(parcel, Stored) for parcel in needed.values()):
            ledger.update(dict.fromkeys(ledger.parcels.keys() - needed.keys()))
            self._model.owner = workspace
        else:
            workspace.close()
        self._warm = _Warm(self._problem(), result.snapshot, workspace) if self.warm_start else None

    def _warn_of_shortfall(self, result: Result) -> None:
        if self.duality_gap_ <= self.tol:
            return
        length = np.sqrt(result.fit.rows.mean_square)
        advice = "Raise max_iter or tol, or lower C."
        if result.certificate.futile:
            advice = (
                "No weights do better than none, so the model is empty. Crammer-Singer's loss "
                "does that where classes overlap heavily: try WestonWatkinsSVC, or more features."
            )
        elif self.n_iter_ < self.max_iter:
            advice = "A callback asked for that."
        elif length > 3:
            advice = f"The likely cause is that rows have length {length:.3g}: scale them to 1."
        warnings.warn(
            f"Stopped after {self.n_iter_} passes at a duality gap of {self.duality_gap_:.3g}, "
            f"short of tol={self.tol:g}. {advice}",
            ConvergenceWarning,
            stacklevel=3,
        )


class DenseSVC(BaseSVC):
    """One whose weights are dense by nature."""

    @cached_property
    def coef_(self) -> np.ndarray:
        """The weights, classes by columns, in NumPy. Built on first use, whatever the limit."""
        return self._fitted_model().coefficients(self.n_features_in_).toarray()


def _weights_of(result: Result) -> dict[Key, Parcel]:
    ledger = result.fit.ledger
    return {key: ledger.parcels[key] for key in sorted(ledger.keys_of("weights"))}


def in_chunks(X: Any, y: Any, sample_weight: Any) -> tuple[da.Array, da.Array, da.Array]:
    """What `fit` was given, as Dask arrays whose chunks match."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    rows = row_chunks(X)
    check_not_empty(rows.shape)
    if not hasattr(y, "dask"):
        y = column_or_1d(y, warn=True)
    if sample_weight is None:
        return rows, aligned(y, rows, "y"), da.ones(rows.shape[0], chunks=rows.chunks[:1])
    return rows, aligned(y, rows, "y"), aligned(sample_weight, rows, "sample_weight")
