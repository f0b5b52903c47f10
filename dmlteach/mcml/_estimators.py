"""MCML, MCMLA and MCMLC as scikit-learn transformers."""

from typing import Any

from dmlteach.mcml._learner import CollapsingLearner
from dmlteach.mcml._monitor import Callback
from dmlteach.mcml._problem import Point, Problem


class MCML(CollapsingLearner):
    """Maximally collapsing metric learning (Globerson and Roweis, 2005).

    Finds the PSD matrix A under which each row's near neighbours are, as nearly as can be, the
    rows of its class. The problem is convex, and each iteration visits all n² pairs of rows.

    **With few rows for its features, the paper's method overfits**, and can be far worse than
    learning nothing. With under about ten rows a feature, or with small classes, set
    ``logdet_penalty="auto"``, and scale the features first.

    Parameters
    ----------
    n_components : int, optional
        Solve at full rank, then keep this many leading directions.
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
    logdet_penalty : float or "auto", default 0
        λ, which keeps A near the Euclidean metric. With s the best multiple of the identity and
        B = A/s, it adds (λ/d)·(tr B − log det B − d) to J. A is then positive definite and unique,
        even if d > n. "auto" tries 100, 10, 3, 1, 0.3, 0.1, 0.03, 0.01 and 0.001, with rough
        warm-started fits in four folds, and takes the best for 5-NN (fewer neighbours, if classes
        are smaller). A tie goes to the larger λ. If the classes differ only along a direction of
        very little spread, even the least λ hides it: compare with 0.
    tol : float, default 1e-6
        Stop when ``objective_`` is within this of ``lower_bound_``. Without ``logdet_penalty``,
        `optimality` must be this small too.
    max_iter : int, default 10000
        Stop after this many iterations, with a warning.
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
        The map L, with A = LᵀL and its longest row first. By default it has min(n, d) rows, or
        d with ``logdet_penalty``.
    objective_ : float
        J plus the penalties, at the full-rank solution.
    lower_bound_ : float
        The certificate: a value of `dual`, which no metric's objective is below. It holds however
        the fit ended. Without ``logdet_penalty``, a direction in which the standardised data
        spreads less than 1e-6 counts as constant.
    optimality_ : float
        The residual `optimality` at the full-rank solution. It is 0 at an optimum, but a small
        value proves nothing.
    converged_ : bool
        Whether ``objective_`` − ``lower_bound_`` ≤ ``tol``. If some classes can collapse exactly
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

    - There is no ``lower_bound_`` or ``optimality_``, and ``tol`` is not used. ``converged_`` is
      always False, without a warning. Judge the metric on held-out rows.
    - An iteration is a batch. The step falls to 0 over ``n_passes``; if ``max_iter`` allows fewer
      batches, it falls over those, with a warning.
    - ``objective_`` is the mean, over four further batches, of the batch's own J plus the
      penalties. It is noisy, and about log(n / ``batch_size``) below J. ``history_`` holds
      "objective", each batch's value before its step, and "seconds".
    - ``logdet_penalty`` must be a number, and s is found from 512 of the rows. Without it, only
      ``n_components`` rows of L are trained. By default that is at most 20 more than there are
      classes, and any further rows are 0.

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


class MCMLA(CollapsingLearner):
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

    logdet_penalty: float | str | None = 0.0  # for a model that was pickled without it

    def __init__(
        self,
        alpha: float = 0.25,
        *,
        n_components: int | None = None,
        solver: str = "lbfgs",
        trace_penalty: float = 0.0,
        logdet_penalty: float | str = 0.0,
        tol: float | None = 1e-6,
        max_iter: int | None = 10_000,
        callback: Callback | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_components=n_components,
            solver=solver,
            trace_penalty=trace_penalty,
            logdet_penalty=logdet_penalty,
            tol=tol,
            max_iter=max_iter,
            callback=callback,
            random_state=random_state,
            verbose=verbose,
        )
        self.alpha = alpha
        del self.batch_size, self.n_passes  # only MCML has the solver that takes them

    def _keep(self, problem: Problem, point: Point, labels: Any) -> None:
        self.prototypes_, self.prototype_labels_ = problem.input_anchors(point), labels


class MCMLC(MCMLA):
    """MCML with changing anchors, each looking only at its neighbourhood (Perez-Suay et al.).

    The anchors, now called prototypes, are learned with the metric. Time and memory follow the
    number of pairs, which is at most 2αβ·n². In the paper's method the prototypes tend to run off
    while J creeps towards `convex_bound`, so the fit stops when its progress is slow, and has no
    certificate. **With few rows for its features it is often far worse than learning nothing.**

    ``logdet_penalty`` (a number λ, or "auto") mends both. It also adds a tether, λ times the mean
    learned squared distance from each prototype to the k-means centre where it starts. The problem
    is then convex and attains its optimum: the fit stops on its gap, has a ``lower_bound_``, and
    accepts ``solver="cvxpy"``. So it does with ``move_prototypes=False``, but never with
    ``refresh_every``, which changes the problem as it goes.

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

    def __init__(
        self,
        alpha: float = 0.1,
        beta: float = 0.1,
        *,
        move_prototypes: bool = True,
        refresh_every: int | None = None,
        n_components: int | None = None,
        solver: str = "lbfgs",
        trace_penalty: float = 0.0,
        logdet_penalty: float | str = 0.0,
        tol: float | None = None,
        max_iter: int | None = 10_000,
        callback: Callback | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            alpha,
            n_components=n_components,
            solver=solver,
            trace_penalty=trace_penalty,
            logdet_penalty=logdet_penalty,
            tol=tol,
            max_iter=max_iter,
            callback=callback,
            random_state=random_state,
            verbose=verbose,
        )
        self.beta = beta
        self.move_prototypes = move_prototypes
        self.refresh_every = refresh_every

    def _keep(self, problem: Problem, point: Point, labels: Any) -> None:
        super()._keep(problem, point, labels)
        self.n_pairs_ = problem.pairs.n_pairs
