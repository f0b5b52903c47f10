"""MCML, MCMLA and MCMLC as scikit-learn transformers."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dmlteach._support.memory import require_memory
from dmlteach._support.threads import own_threads
from dmlteach._support.validation import Floats, Indices, check_choice, check_count, check_number
from dmlteach.mcml._batched import choose_batched_penalty, fit_in_batches
from dmlteach.mcml._pairs import neighborhood_size
from dmlteach.mcml._solve import Callback, Run, Settings, Solver, choose_penalty, pose, solve
from dmlteach.mcml._warnings import remedy, warn_of_the_answer
from dmlteach.mcml.descent import DESCENTS, MEMORY
from dmlteach.mcml.problem import Point
from dmlteach.mcml.stochastic import GROUP
from dmlteach.metric import MetricLearner


class _Collapsing(MetricLearner):
    """The fit that the three share. These attributes stand in for the parameters that one lacks."""

    alpha: float = 1.0
    beta: float = 1.0
    move_prototypes: bool = False
    refresh_every: int | None = None
    batch_size: int = 256
    n_passes: float | None = None
    logdet_penalty: float | str | None
    _solvers: tuple[str, ...] = (*DESCENTS, "cvxpy")
    _choose = staticmethod(choose_penalty)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the metric from the rows X, of shape (n, d), and their class labels y."""
        X, codes, classes = self._validate_fit(X, y)
        (settings, lam), name = self._validate_settings(), type(self).__name__
        _refuse_if_too_large(name, settings, lam != 0, X, codes)
        for stale in ("lower_bound_", "dual_gap_", "optimality_"):  # from a fit of another kind
            self.__dict__.pop(stale, None)
        with own_threads():
            if settings.solver == "stochastic":
                return self._fit_in_batches(X, codes, lam, settings)
            self.logdet_penalty_ = self._choose(X, codes, settings) if lam is None else lam
            run = Run(pose(X, codes, self.logdet_penalty_, settings), settings, name)
            point, self.components_ = solve(run, X, classes[codes])
            self._store(run, point, classes)
            if not self.converged_:
                column = "progress" if run.bound is None else "gap"
                measure = "the progress" if run.bound is None else "the gap to its lower bound"
                self._warn_not_converged(measure, self.history_[column][-1], run.tol, remedy(run))
            warn_of_the_answer(name, run, point, X, codes, is_chosen=lam is None)
        return self

    def _validate_settings(self) -> tuple[Settings, float | None]:
        """Return the settings, and λ, which is None if it is still to be chosen."""
        settings = Settings(*(getattr(self, name) for name in Settings._fields))
        lam = self.logdet_penalty
        check_number("alpha", settings.alpha, at_most=1)
        check_number("beta", settings.beta, at_most=1)
        check_number("trace_penalty", settings.trace_penalty, or_equal=True)
        check_count("refresh_every", settings.refresh_every, or_none=True)
        check_count("batch_size", settings.batch_size, at_least=2 * GROUP)
        if settings.n_passes is not None:
            check_number("n_passes", settings.n_passes, also="None")
        if not isinstance(moving := settings.move_prototypes, bool | np.bool_):
            raise ValueError(f"move_prototypes must be True or False; got {moving!r}.")
        if not ((callback := settings.callback) is None or callable(callback)):
            raise ValueError(f"callback must be None or a function (A, Y); got {callback!r}.")
        if not isinstance(self, MCML):  # only MCML takes a function: it is given no anchors
            check_choice("solver", settings.solver, self._solvers)
        elif not callable(settings.solver):
            check_choice("solver", settings.solver, self._solvers, also="a function (X, y) -> A")

        if lam is None:
            lam = "auto" if settings.solver == "stochastic" else 0.0
        if isinstance(lam, str) and lam == "auto":
            lam = None
        else:
            check_number("logdet_penalty", lam, or_equal=True, at_most=1e6, also="'auto'")
            lam = float(lam)
        if lam is None and callable(settings.solver):
            raise ValueError(
                "logdet_penalty must be a number when solver is a function, which cannot be told "
                "what 'auto' chose. Pass the value that your function uses."
            )
        if settings.solver == "cvxpy" and not settings.is_convex(lam != 0):
            raise ValueError(
                "solver='cvxpy' needs a convex problem with an optimum: refresh_every=None, and "
                "logdet_penalty > 0 or move_prototypes=False. Otherwise use solver='lbfgs'; "
                "dmlteach.mcml.convex_bound gives cvxpy's value for untethered prototypes."
            )
        return settings, lam

    def _fit_in_batches(
        self, X: Floats, codes: Indices, lam: float | None, settings: Settings
    ) -> Self:
        self.logdet_penalty_ = choose_batched_penalty(X, codes, settings) if lam is None else lam
        fit = fit_in_batches(X, codes, self.logdet_penalty_, settings)
        self.components_, self.objective_ = fit.components, fit.objective
        self.euclidean_scale_, self.history_ = fit.euclidean_scale, fit.history
        self.n_iter_, self.converged_ = len(fit.history["objective"]), False
        return self

    def _store(self, run: Run, point: Point, classes: Any) -> None:
        self.objective_, self.euclidean_scale_ = float(point.objective), run.problem.s
        self.history_, self.n_iter_ = run.loop.history, run.loop.n_iter
        self.converged_ = run.loop.converged
        if run.is_zero(point):  # make it exactly 0, or rounding would decide the neighbours
            self.components_ = np.zeros_like(self.components_)
            self.objective_ = run.problem.pairs.criterion_at_zero
        if run.bound is not None:
            self.lower_bound_ = float(min(run.bound.value, self.objective_))
            self.dual_gap_ = self.objective_ - self.lower_bound_
            if not run.problem.moving:
                self.optimality_ = run.problem.optimality(point)


@dataclass(eq=False, repr=False)
class MCML(_Collapsing):
    """Maximally collapsing metric learning (Globerson and Roweis, 2005).

    Finds the PSD matrix A under which each row's near neighbours are, as nearly as can be, the
    rows of its class. The problem is convex, and each iteration visits all n² pairs of rows.

    **With few rows for its features, the paper's method overfits**, and can be far worse than
    learning nothing. It warns if there are under ten rows a feature, and under one for every two
    free entries of A. Set ``logdet_penalty="auto"`` then, and for very small classes.

    **Where no linear map can collapse the classes**, as with a ring around a disc, the optimum may
    discard directions that k-NN needs. Without a penalty, the fit warns if 1-NN does over ten
    points worse on its own rows than under the Euclidean metric. It tests at most 250 of them,
    before ``n_components`` shortens the map.

    Parameters
    ----------
    n_components : int, optional
        Solve at full rank, then keep this many directions: those in which the mapped rows spread
        most, which do not depend on the features' units.
    solver : {"lbfgs", "projected_gradient", "cvxpy", "stochastic"} or function, default "lbfgs"
        L-BFGS on a factor of A; the paper's method; or the oracle, for up to about 300 rows. A
        function is called as ``solver(X, y)`` and returns A. Its answer, like cvxpy's, is certified
        against the lower bound that "lbfgs" reaches. "stochastic" is for thousands of rows and
        more, and has no certificate; see the notes.
    batch_size : int, default 256
        The rows in a batch of "stochastic"; at least 8.
    n_passes : float, optional
        How often "stochastic" goes through the rows. By default once, or 300 batches if that is
        more.
    trace_penalty : float, default 0
        Adds this multiple of tr A to J. It gives J a minimiser where classes can collapse exactly.
    logdet_penalty : float or "auto", optional
        By default 0, which is the paper's method, but "auto" for the stochastic solver.
        λ keeps A near the Euclidean metric. With s the best multiple of the identity and
        B = A/s, it adds (λ/d)·(tr B − log det B − d) to J. A is then positive definite and unique,
        even if d > n. "auto" tries 100, 10, 3, 1, 0.3, 0.1, 0.03, 0.01, 0.001 and 0, with rough
        fits in up to four folds, and counts the same-class rows among a held-out row's five
        nearest. It takes the largest λ within a standard error of the best, or 0 if that beats them
        all. It never takes one under which 5-NN is two points worse than at 100. If many rows have
        near copies, it chooses again with those kept in one fold, and takes the larger λ.
    tol : float, default 1e-6
        Stop when ``objective_`` is within this of ``lower_bound_``. Without ``logdet_penalty``,
        `optimality` must be this small too.
    max_iter : int, optional
        Stop after this many iterations, with a warning. By default 10,000, but "stochastic" takes
        all the batches that ``n_passes`` asks for.
    callback : function, optional
        Called as ``callback(A, Y)`` after each iteration, with the metric and the anchors in the
        coordinates of X. MCML's anchors are the rows of X.
    random_state : int, default 0
        Seeds the batches of "stochastic". The other solvers draw nothing at random.
    verbose : bool, default False
        Show a progress bar.

    Attributes
    ----------
    components_ : array of shape (n_components, d)
        The map L, with A = LᵀL. By default it has min(n, d) rows, or d with ``logdet_penalty``,
        and the longest is first. If nothing beats A = 0 it is exactly 0, with a warning.
    objective_ : float
        J plus the penalties, at the full-rank solution.
    lower_bound_ : float
        The certificate: a value of `dual`, which no metric's objective is below. It holds however
        the fit ended, and in any units: only a spread that is mere rounding counts as none.
    dual_gap_ : float
        ``objective_`` − ``lower_bound_``.
    optimality_ : float
        The residual `optimality` at the full-rank solution. It is 0 at an optimum, but a small
        value proves nothing.
    converged_ : bool
        Whether ``dual_gap_`` ≤ ``tol``. If some classes can collapse exactly
        and others cannot, there is no optimum, and the bound may stay loose; the fit then warns.
    logdet_penalty_ : float
        The λ that was used.
    euclidean_scale_ : float or None
        s, with s times the data's total variance kept between 0.01 and 1000. None if λ = 0.
    n_iter_ : int
        The number of iterations; 1 for cvxpy or a function.
    history_ : dict of arrays
        "objective", "gap" (to the lower bound so far) and "seconds" after each iteration, and
        without ``logdet_penalty`` also "optimality".

    Notes
    -----
    With ``solver="stochastic"`` each row looks only at the others of a random batch, so a pass
    takes time in proportion to n. That is another objective than J, and nothing is proven:

    - There is no ``lower_bound_``, ``dual_gap_`` or ``optimality_``, and ``tol`` is not used.
      ``converged_`` is always False, without a warning. Judge the metric on held-out rows.
    - An iteration is a batch. The step falls to 0 over ``n_passes``; if ``max_iter`` allows fewer
      batches, it falls over those, with a warning.
    - ``objective_`` is the mean, over four further batches, of the batch's own J plus the
      penalties. It is noisy, and about log(n / ``batch_size``) below J. ``history_`` holds
      "objective", each batch's value before its step, and "seconds".
    - "auto" compares short trainings on held-out rows, at λ = 0.03, 0.3, 3, 100 and 0. It prefers
      them in that order. On many rows it takes 0 at once, if that beats the Euclidean metric.
    - s is found from 512 of the rows. With λ = 0, only ``n_components`` rows of L are trained. By
      default that is at most 20 more than there are classes, and any further rows are 0.
    - A class of under a quarter of the mean size is drawn more often, so that batches hold it.

    Examples
    --------
    >>> from dmlteach.datasets import load
    >>> X, y = load("iris")
    >>> model = MCML(n_components=2).fit(X, y)
    >>> round(model.objective_, 5), model.transform(X).shape
    (4.08451, (150, 2))
    >>> model.objective_ - model.lower_bound_ <= 1e-6
    True
    """

    _solvers = (*DESCENTS, "cvxpy", "stochastic")

    _: KW_ONLY
    n_components: int | None = None
    solver: Solver = "lbfgs"
    batch_size: int = 256
    n_passes: float | None = None
    trace_penalty: float = 0.0
    logdet_penalty: float | str | None = None
    tol: float | None = 1e-6
    max_iter: int | None = None
    callback: Callback | None = None
    random_state: Any = 0
    verbose: bool = False


@dataclass(eq=False, repr=False)
class MCMLA(_Collapsing):
    """MCML with anchors: only α·n k-means centres look at the rows (Perez-Suay et al.).

    The problem stays convex and costs the share α of MCML's. ``MCMLA(1)`` is MCML.
    With few rows for its features it overfits even sooner: set ``logdet_penalty="auto"`` then.
    The parameters and attributes not listed here are those of `MCML`, which alone has the
    stochastic solver.

    Parameters
    ----------
    alpha : float in (0, 1], default 0.25
        Anchors as a share of each class's rows; see `anchors`.
    random_state : int, NumPy generator or None, default 0
        Seeds k-means.

    Attributes
    ----------
    prototypes_ : array of shape (n_anchors, d)
        The anchors.
    prototype_labels_ : array of shape (n_anchors,)
        The class of each.

    Examples
    --------
    >>> from dmlteach.datasets import load
    >>> MCMLA(alpha=0.1).fit(*load("iris")).prototypes_.shape
    (15, 4)
    """

    alpha: float = 0.25
    _: KW_ONLY
    n_components: int | None = None
    solver: str = "lbfgs"
    trace_penalty: float = 0.0
    logdet_penalty: float | str = 0.0
    tol: float | None = 1e-6
    max_iter: int | None = 10_000
    callback: Callback | None = None
    random_state: Any = 0
    verbose: bool = False

    def _store(self, run: Run, point: Point, classes: Any) -> None:
        super()._store(run, point, classes)
        self.prototypes_ = run.problem.input_anchors(point)
        self.prototype_labels_ = classes[run.problem.anchors.labels]


@dataclass(eq=False, repr=False)
class MCMLC(MCMLA):
    """MCML with changing anchors, each looking only at its neighbourhood (Perez-Suay et al.).

    The anchors, now called prototypes, are learned with the metric. Time and memory follow the
    number of pairs, which is at most 2αβ·n². In the paper's method the prototypes tend to run off
    while J creeps towards `convex_bound`, so the fit stops when its progress is slow, and has no
    certificate. **With few rows for its features it is often far worse than learning nothing.**

    A positive ``logdet_penalty`` λ mends both. It also adds a tether, λ times the mean
    learned squared distance from each prototype to the k-means centre where it starts. The problem
    is then convex and attains its optimum: the fit stops on its gap, has a ``lower_bound_``, and
    accepts ``solver="cvxpy"``. So it does with ``move_prototypes=False``, but never with
    ``refresh_every``, which changes the problem as it goes. "auto" may choose λ = 0, unless the
    solver is cvxpy.

    The parameters and attributes not listed here are those of `MCML` and `MCMLA`.

    Parameters
    ----------
    alpha : float in (0, 1], default 0.1
        Prototypes as a share of each class's rows; see `anchors`.
    beta : float in (0, 1], default 0.1
        Neighbours of each kind, as a share of all rows; see `anchor_pairs`.
    move_prototypes : bool, default True
        If False they stand still.
    refresh_every : int, optional
        Pick the neighbourhoods again after every so many iterations, under the current metric and
        prototypes. J may jump when that happens. By default they are picked once, at the start.
    tol : float, optional
        Stop when the progress is at most this (default 5e-5): the relative change of J an
        iteration (the absolute change if J < 1), over the last ten, or over whole rounds between
        refreshes. It counts as 1 until there have been that many. In the convex case ``tol``
        bounds the gap instead, as in `MCML` (default 1e-6).

    Attributes
    ----------
    prototypes_ : array of shape (n_anchors, d)
        The learned prototypes. Untethered, they may lie far outside the data.
    n_pairs_ : int
        The number of (prototype, row) pairs that an iteration visits.
    history_ : dict of arrays
        "objective", "progress" and "seconds" after each iteration; in the convex case, as `MCML`.

    Examples
    --------
    >>> from dmlteach.datasets import load
    >>> MCMLC(alpha=0.1, beta=0.1).fit(*load("iris")).n_pairs_
    450
    """

    alpha: float = 0.1
    beta: float = 0.1
    _: KW_ONLY
    move_prototypes: bool = True
    refresh_every: int | None = None
    tol: float | None = None  # the other parameters are inherited

    def _store(self, run: Run, point: Point, classes: Any) -> None:
        super()._store(run, point, classes)
        self.n_pairs_ = run.problem.pairs.n_pairs


def _refuse_if_too_large(
    name: str, settings: Settings, is_penalised: bool, X: Floats, codes: Indices
) -> None:
    (n, d), n_anchors = X.shape, math.ceil(settings.alpha * len(X))
    neighborhood_size(n_anchors, codes, settings.beta)  # raises now, and not after k-means
    rank = min(n, d)
    n_unknowns = rank * (rank + n_anchors) if settings.move_prototypes else rank**2
    n_numbers = (2 * MEMORY + 20) * n_unknowns
    if settings.solver == "stochastic":
        batch = min(n, settings.batch_size)
        require_memory(36 * batch**2, f"A batch of {batch:,} rows", "Lower batch_size.")
        n_numbers = 12 * d**2
    if is_penalised:
        n_numbers += 4 * d**2
    advice = "Reduce the features first (sklearn.decomposition.PCA), or use TPDML."
    require_memory(8 * n_numbers, f"{name} on {n:,} rows of {d:,} features", advice)
