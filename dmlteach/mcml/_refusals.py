"""What MCML, MCMLA and MCMLC refuse before they start: bad parameters, and too large a problem."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from dmlteach._support.memory import require_memory
from dmlteach._support.validation import Floats, Indices, check_choice, check_count, check_number
from dmlteach.mcml._pairs import neighborhood_size
from dmlteach.mcml.descent import DESCENTS, MEMORY
from dmlteach.mcml.stochastic import GROUP

if TYPE_CHECKING:
    from dmlteach.mcml._learner import CollapsingLearner


def check_parameters(learner: "CollapsingLearner") -> None:
    check_number("alpha", learner.alpha, at_most=1)
    check_number("beta", learner.beta, at_most=1)
    check_number("trace_penalty", learner.trace_penalty, or_equal=True)
    lam = learner.logdet_penalty
    if not (lam is None or (isinstance(lam, str) and lam == "auto")):
        limits: dict[str, Any] = {"or_equal": True, "at_most": 1e6, "also": "'auto'"}
        check_number("logdet_penalty", lam, **limits)
    check_count("refresh_every", learner.refresh_every, or_none=True)
    # A function is told of no anchors, so it can only solve MCML.
    is_mcml = "alpha" not in learner.get_params(deep=False)
    if not (is_mcml and callable(learner.solver)):
        also = "a function (X, y) -> A" * is_mcml
        check_choice(
            "solver", learner.solver, [*DESCENTS, "cvxpy", *["stochastic"] * is_mcml], also=also
        )
    elif learner.logdet_penalty == "auto":
        raise ValueError(
            "logdet_penalty must be a number when solver is a function, which cannot be told "
            "what 'auto' chose. Pass the value that your function uses."
        )
    check_count("batch_size", learner.batch_size, at_least=2 * GROUP)
    if learner.n_passes is not None:
        check_number("n_passes", learner.n_passes, also="None")
    if not isinstance(learner.move_prototypes, bool | np.bool_):
        raise ValueError(f"move_prototypes must be True or False; got {learner.move_prototypes!r}.")
    if not (learner.callback is None or callable(learner.callback)):
        raise ValueError(f"callback must be None or a function (A, Y); got {learner.callback!r}.")
    if learner.solver == "cvxpy" and not learner._is_convex:
        raise ValueError(
            "solver='cvxpy' needs a convex problem with an optimum: refresh_every=None, and "
            "logdet_penalty > 0 or move_prototypes=False. Otherwise use solver='lbfgs'; "
            "dmlteach.mcml.convex_bound gives cvxpy's value for untethered prototypes."
        )


def check_size(learner: "CollapsingLearner", X: Floats, codes: Indices) -> None:
    (n, d), n_anchors = X.shape, math.ceil(learner.alpha * len(X))
    neighborhood_size(n_anchors, codes, learner.beta)  # raises now, and not after k-means
    rank = min(n, d)
    n_numbers = (2 * MEMORY + 20) * rank * (rank + learner.move_prototypes * n_anchors)
    if learner.solver == "stochastic":
        batch = min(n, learner.batch_size)
        require_memory(36 * batch**2, f"A batch of {batch:,} rows", "Lower batch_size.")
        n_numbers = 12 * d**2
    require_memory(
        8 * (n_numbers + 4 * d**2 * bool(learner.logdet_penalty)),
        f"{type(learner).__name__} on {n:,} rows of {d:,} features",
        "Reduce the features first (sklearn.decomposition.PCA), or use TPDML.",
    )
