"""The fit that MCML, MCMLA and MCMLC share."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from dmlteach._support.loop import Loop
from dmlteach._support.threads import own_threads
from dmlteach._support.validation import (
    Floats,
    Indices,
    as_generator,
)
from dmlteach.mcml._advice import advice, caveat
from dmlteach.mcml._anchors import anchors
from dmlteach.mcml._batched import fit_in_batches
from dmlteach.mcml._choose_penalty import choose_penalty
from dmlteach.mcml._monitor import Callback, Monitor
from dmlteach.mcml._own_solver import as_metric, point_of
from dmlteach.mcml._problem import Point, Problem
from dmlteach.mcml._refusals import check_parameters, check_size
from dmlteach.mcml.convex import solve_convex
from dmlteach.mcml.descent import DESCENTS, lbfgs
from dmlteach.metric import MetricLearner, factor_psd, principal_rows

Solver = str | Callable[[Floats, Any], ArrayLike]

_GAP_TOL, _PROGRESS_TOL, _ROUGH_TOL = 1e-6, 5e-5, 1e-4
_MAX_ITER = 10_000
_ROUNDING = 1e-12  # more than rounding can add to a lower bound


class CollapsingLearner(MetricLearner):
    """The class attributes are MCML's case of the general method."""

    alpha: float = 1.0
    beta: float = 1.0
    move_prototypes: bool = False
    refresh_every: int | None = None
    # For a model that was pickled without them:
    logdet_penalty: float | str | None = None
    batch_size: int = 256
    n_passes: float | None = None

    def __init__(
        self,
        *,
        n_components: int | None = None,
        solver: Solver = "lbfgs",
        batch_size: int = 256,
        n_passes: float | None = None,
        trace_penalty: float = 0.0,
        logdet_penalty: float | str | None = None,
        tol: float | None = 1e-6,
        max_iter: int | None = 10_000,
        callback: Callback | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.solver = solver
        self.batch_size = batch_size
        self.n_passes = n_passes
        self.trace_penalty = trace_penalty
        self.logdet_penalty = logdet_penalty
        self.tol = tol
        self.max_iter = max_iter
        self.callback = callback
        self.random_state = random_state
        self.verbose = verbose

    @own_threads()
    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the metric from the rows X, of shape (n, d), and their class labels y."""
        X, codes, classes = self._validate_fit(X, y)
        check_parameters(self)
        check_size(self, X, codes)
        self._warn_of_small_classes(codes, classes, 1, stacklevel=4)
        for name in ("lower_bound_", "optimality_"):  # from an earlier fit, with other parameters
            self.__dict__.pop(name, None)
        if self.solver == "stochastic":
            return self._fit_in_batches(X, codes)
        if isinstance(self.logdet_penalty, str):
            self.logdet_penalty_ = choose_penalty(self._path, X, codes, self.verbose)
        else:
            self.logdet_penalty_ = float(self.logdet_penalty or 0)
        problem = self._problem(X, codes, self.logdet_penalty_)
        k = self.n_components or (X.shape[1] if self.logdet_penalty_ else min(X.shape))
        with Loop(type(self).__name__, self.max_iter or _MAX_ITER, self.verbose) as loop:
            run = Monitor(problem, loop, self._tol, self.refresh_every, self.callback)
            if callable(self.solver):
                A = as_metric(self.solver(X.copy(), classes[codes]), X.shape[1])
                self._certify(run, point_of(A, X, problem, self.trace_penalty))
                self.components_ = factor_psd(A, self.n_components)
            else:
                self._solve(run)
                self.components_ = problem.input_components(run.point, k)
        self._keep(problem, run.point, classes[problem.anchors.labels])
        self._report(run)
        return self

    def _fit_in_batches(self, X: Floats, codes: Indices) -> Self:
        fit = fit_in_batches(
            X,
            codes,
            batch_size=self.batch_size,
            n_passes=self.n_passes,
            n_components=self.n_components,
            trace_penalty=self.trace_penalty,
            logdet_penalty=self.logdet_penalty,
            max_iter=self.max_iter or _MAX_ITER,
            callback=self.callback,
            rng=as_generator(self.random_state),
            verbose=self.verbose,
        )
        self.components_, self.objective_ = fit.components, fit.objective
        self.logdet_penalty_, self.euclidean_scale_ = fit.logdet_penalty, fit.euclidean_scale
        self.history_, self.n_iter_, self.converged_ = fit.history, fit.n_iter, False
        if fit.warning:
            warnings.warn(fit.warning, ConvergenceWarning, stacklevel=4)
        return self

    def _keep(self, problem: Problem, point: Point, labels: Any) -> None:
        """Store the fitted attributes that only this estimator has."""

    @property
    def _is_convex(self) -> bool:
        return not self.refresh_every and bool(self.logdet_penalty or not self.move_prototypes)

    @property
    def _tol(self) -> float:
        return self.tol or (_GAP_TOL if self._is_convex else _PROGRESS_TOL)

    def _problem(self, X: Floats, codes: Indices, lam: float) -> Problem:
        start = anchors(X, codes, self.alpha, self.random_state)
        return Problem(X, codes, start, self.beta, self.move_prototypes, self.trace_penalty, lam)

    def _path(self, X: Floats, codes: Indices, penalties: Sequence[float]) -> Iterator[Floats]:
        """Yield the map L for each λ, solving roughly, and starting each from the last."""
        problem = self._problem(X, codes, penalties[0])
        point = problem.start()
        for lam in penalties:
            with Loop("", self.max_iter or _MAX_ITER, verbose=False) as loop:
                run = Monitor(problem, loop, _ROUGH_TOL, self.refresh_every, rough=True)
                point = run.descend(lbfgs, problem.change_penalty(lam, point))
            L = problem.input_factor(point)  # outside the rows' span, no vote changes
            yield principal_rows(L, self.n_components) if self.n_components else L

    def _solve(self, run: Monitor) -> None:
        problem = run.problem
        if self.solver != "cvxpy":
            run.descend(DESCENTS[str(self.solver)], problem.start())
            return
        still = None if problem.moving else problem.Y
        remedy = "Use solver='lbfgs'."
        _, A, U = solve_convex(problem.X, problem.pairs, remedy, still, problem.penalty)
        Y = problem.Y.copy()
        if problem.moving:
            counted = problem.pairs.weights > 0
            Y[counted] = np.linalg.solve(A, U[counted].T).T
        self._certify(run, problem.at(A, Y))

    def _certify(self, run: Monitor, point: Point) -> None:
        """Judge an answer that came without a dual, against the floor that L-BFGS reaches."""
        with Loop("", _MAX_ITER, verbose=False) as loop:
            ours = Monitor(run.problem, loop, run.tol / 20)
            ours.descend(lbfgs, run.problem.start())
        run.floor = ours.floor
        run.stop(point, is_last=True)

    def _report(self, run: Monitor) -> None:
        self.objective_, self.euclidean_scale_ = float(run.point.J), run.problem.s
        self.history_, self.n_iter_ = run.loop.history, run.loop.n_iter
        self.converged_ = run.loop.converged
        if run.floor is not None:
            self.lower_bound_ = float(run.floor.value) - _ROUNDING
            if not self.move_prototypes:
                self.optimality_ = run.problem.optimality(run.point)
        if not self.converged_:
            name = "progress" if run.floor is None else "gap"
            measure = "the progress" if run.floor is None else "the gap to its lower bound"
            reached, remedy = self.history_[name][-1], advice(self, run)
            self._warn_not_converged(measure, reached, run.tol, remedy, stacklevel=5)
        if message := caveat(self, run):
            warnings.warn(message, UserWarning, stacklevel=4)
