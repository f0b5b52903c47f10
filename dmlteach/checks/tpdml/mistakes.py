"""Name the mistake in a TPDML solver, when its answers prove enough.

A mistake turns the problem into another one, whose answer we can compute. It is named only when
the solver gives that other answer on every hand-sized problem where we can predict it.
The mistakes that any solver can make are left to the general search, and only renamed here.
"""

import itertools
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from dmlteach._support.oracle import solve_with_clarabel
from dmlteach._support.validation import Floats
from dmlteach.checks._changes import fitted_scalars, of_answer, of_model
from dmlteach.checks._report import Diagnosis, Result
from dmlteach.checks._search import explaining_change
from dmlteach.checks.tpdml.cases import by_hand
from dmlteach.checks.tpdml.problem import FIT, TPDMLProblem


class _Mistake(NamedTuple):
    name: str
    behavior: str
    """How the minimiser that the solver returns differs from the right one."""
    predict: Callable[[Floats, float], list[Floats]]
    """The answers that the mistake can give; none where we cannot tell."""


def _minimize(Z: Floats, C: float, loss: str = "hinge", *, nonneg: bool = True) -> list[Floats]:
    """Return the minimiser under this loss in a list of one, or [] if cvxpy finds none."""
    import cvxpy as cp

    w = cp.Variable(Z.shape[1], nonneg=nonneg)
    shortfall = 1 - Z @ w if len(Z) else cp.Constant(0)
    hinge, square = cp.pos(shortfall), cp.square(cp.pos(shortfall))
    losses = {"squared": square, "half squared": square / 2, "absolute": cp.abs(shortfall)}
    cost = 0 if loss == "hard" else C * cp.sum(losses.get(loss, hinge))
    constraints = [shortfall <= 0] if loss == "hard" else []
    try:
        solve_with_clarabel(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cost), constraints), "")
    except RuntimeError:  # no w meets every margin
        return []
    return [np.asarray(w.value)]


def _clipping_v(Z: Floats, C: float, rebuild_w: bool = False) -> list[Floats]:
    """Run the faulty coordinate descent in each order of the rows."""
    if Z.min() >= 0:  # v never turns negative, so clipping it changes nothing
        return _minimize(Z, C)
    if len(Z) != 2 or Z.sum(axis=0).min() <= 0:  # no prediction: it depends on each pass's order
        return []
    answers = []
    for order in itertools.permutations(range(len(Z))):
        alpha, v = np.zeros(len(Z)), np.zeros(Z.shape[1])
        for t in order * 100:
            step = np.clip(alpha[t] - (Z[t] @ v - 1) / (Z[t] @ Z[t]), 0, C) - alpha[t]
            alpha[t] += step
            v = np.maximum(v + step * Z[t], 0)
        answers.append(np.maximum(Z.T @ alpha, 0) if rebuild_w else v)
    return answers


_MISTAKES = (
    _Mistake("no-nonnegativity", "without the constraint w >= 0", partial(_minimize, nonneg=False)),
    _Mistake(
        "clipped-at-end",
        "without the constraint w >= 0, with its negative entries then set to 0",
        lambda Z, C: [np.maximum(w, 0) for w in _minimize(Z, C, nonneg=False)],
    ),
    _Mistake("v-clipped", "as coordinate descent gives it if it clips v", _clipping_v),
    _Mistake("v-clipped", "as a clipped v leads alpha to it", partial(_clipping_v, rebuild_w=True)),
    _Mistake("alpha-not-capped", "for an infinite C", partial(_minimize, loss="hard")),
    _Mistake("alpha-negative", "for the loss |1 - z.w|", partial(_minimize, loss="absolute")),
    _Mistake("squared-hinge", "with the hinge loss squared", partial(_minimize, loss="squared")),
    _Mistake(
        "squared-hinge", "for half the squared hinge", partial(_minimize, loss="half squared")
    ),
    _Mistake("repeats-merged", "without repeats", lambda Z, C: _minimize(np.unique(Z, axis=0), C)),
)

_REMEDIES = {
    "no-nonnegativity": "Impose it. In the dual, w = max(Z.T @ alpha, 0) at every step.",
    "clipped-at-end": "The other weights must make up for those, so impose w >= 0 at every step.",
    "v-clipped": "Keep v = Z.T @ alpha unclipped; use max(v, 0) only for the gradient and for w.",
    "alpha-not-capped": "Clip each alpha to [0, C]; in the primal, a violated margin costs C.",
    "alpha-negative": "Clip each alpha to [0, C]; in the primal, the loss is max(1 - z.w, 0).",
    "mean-for-sum": "Sum the hinge losses; do not average them.",
    "half-missing": "The regulariser is half of w.w, so its gradient is w and not 2 w.",
    "C-factor": "Look at the regulariser's 1/2, and at how a library defines its own C.",
    "squared-hinge": "The loss is max(1 - z.w, 0), to the first power.",
    "sign-flipped": "A row is the other-class distance minus the same-class distance.",
    "alpha-sign": "OSQP, for one, gives a lower bound a negative multiplier.",
    "repeats-merged": "Keep every row, or give a row that occurs r times the price r C.",
}

# What the general search finds, by its key, under the name that it has here.
_NAMES = {
    ("C", ("Z", -1, 0)): "mean-for-sum",
    ("C", 0.5): "half-missing",
    ("Z", -1): "sign-flipped",
    ("dual", -1): "alpha-sign",
}

# A probe with three columns: with two, dropping the last is the same as using only the first.
_THREE_COLUMNS = TPDMLProblem("three columns", [[1, 0.2, 0.5], [0.3, 1, 0.4]], 2)
# Here w = C z, for any C below 400. So w shows which C the solver has used, even a huge one.
# The third column tells C / 2 from C over the number of columns.
_LINEAR_IN_C = [TPDMLProblem("w = C z", [[0.04, 0.03, 0]], C) for C in (1, 1e-2, 1e-3)]


def diagnose(
    failures: list[Result], run: Callable[[TPDMLProblem], Result], tol: float
) -> Diagnosis | None:
    """Return the mistake that the evidence points to. ``run`` judges the solver on a problem."""
    probes = [run(problem) for problem in _probes()]
    # Run the general search before _MISTAKES, which could take a huge C for an infinite one.
    evidence = probes + [run(problem) for problem in _LINEAR_IN_C]
    if change := explaining_change(evidence, tol, [of_answer, of_model, fitted_scalars], failures):
        is_C_factor = change.name == "input-factor" and change.key[0] == "C"
        name = _NAMES.get(change.key, "C-factor" if is_C_factor else change.name)
        return change.diagnosis(len(evidence), name, _REMEDIES.get(name, ""))
    for mistake in _MISTAKES:
        if n_fits := _count_fits(mistake, probes):
            return _named(mistake.name, mistake.behavior, n_fits)
    return _unclipped_answer(probes)


def _named(name: str, behavior: str, n_fits: int) -> Diagnosis:
    return Diagnosis(
        name,
        f"On all {n_fits} small problems that test for this mistake, the solver returns the "
        f"minimiser {behavior}. {_REMEDIES[name]}",
    )


def _probes() -> list[TPDMLProblem]:
    # Skip problems with a zero row: dividing by its norm is a mistake that would hide the others.
    return [problem for problem in by_hand() if problem._Z.any(axis=1).all()] + [_THREE_COLUMNS]


@cache
def _predictions(mistake: _Mistake, problem: TPDMLProblem) -> list[Floats]:
    return mistake.predict(problem._Z, problem.C)


def _misfit(w: Floats | None, predicted: Floats, problem: TPDMLProblem) -> float:
    if w is None:
        return np.inf
    length = float(np.linalg.norm(predicted))
    return float(np.linalg.norm(w - predicted)) / max(length, problem._reference.scale)


def _count_fits(mistake: _Mistake, probes: list[Result]) -> int:
    """Return how many answers fit the mistake, or 0 if any contradicts it."""
    count = 0
    for probe in probes:
        if predictions := _predictions(mistake, probe.problem):
            if min(_misfit(probe.answer, w, probe.problem) for w in predictions) > FIT:
                return 0
            count += 1
    return count


def _unclipped_answer(probes: list[Result]) -> Diagnosis | None:
    """Diagnose a solver whose answers are right only once their negative entries are set to 0."""
    if any(probe.answer is None or probe.measures["distance"] > FIT for probe in probes):
        return None
    if all(p.measures["infeasibility"] <= FIT * p.problem._reference.scale for p in probes):
        return None
    return Diagnosis(
        "no-nonnegativity",
        f"On all {len(probes)} small problems that test for this mistake, the answer is right once "
        "its negative entries are set to 0. Return max(v, 0), not v = Z.T @ alpha.",
    )
