"""Name the mistake in an MCML solver, when its answers prove enough.

A mistake in p or p₀ gives another convex criterion, which cvxpy can minimise too. It is named only
when the solver returns that other minimiser on every small problem where it is unique.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dmlteach._support.validation import Floats
from dmlteach.checks._changes import of_answer
from dmlteach.checks._report import Diagnosis, Result
from dmlteach.checks._search import explaining_change
from dmlteach.checks.mcml.cases import small
from dmlteach.checks.mcml.problem import FIT, MCMLProblem, minimizers, same_class

_PROBES = ("six points", "A is singular", "unequal classes")


class _Mistake(NamedTuple):
    name: str
    behavior: str
    weights: Callable[[Floats], tuple[Floats, Floats | float]] = lambda k: (1 / k, 1)
    """Maps each row's number of same-class neighbours to the pull and push of `minimizers`."""
    sees_itself: bool = False
    dropped_column: int | None = None


_MISTAKES = (
    _Mistake("own-neighbor", "each row counts as its own neighbour in p", sees_itself=True),
    _Mistake(
        "own-neighbor", "p and p0 both count the row itself", lambda k: (1 / (k + 1), 1), True
    ),
    _Mistake("own-neighbor", "p0 counts the row itself", lambda k: (1 / (k + 1), 1)),
    _Mistake("p0-not-normalized", "p0 is 1 for every same-class pair", lambda k: (k / k, 1)),
    _Mistake("p0-not-normalized", "a row of a larger class counts for more", lambda k: (k / k, k)),
    _Mistake("column-dropped", "X lacks its first column", dropped_column=0),
    _Mistake("column-dropped", "X lacks its last column", dropped_column=-1),
)

_REMEDIES = {
    "own-neighbor": "Leave j = i out: set the diagonal of d to infinity, and that of p0 to 0.",
    "p0-not-normalized": "Divide each row of p0 by its own sum, which counts its same-class rows.",
    "column-dropped": "Check where the loop over the columns starts and ends.",
    "asymmetric": "Look for a missing transpose in the gradient or the projection.",
    "indefinite": "After every step, set the negative eigenvalues (not the entries) to 0.",
}


def diagnose(
    failures: list[Result], run: Callable[[MCMLProblem], Result], tol: float
) -> Diagnosis | None:
    """Return the mistake that the evidence points to. ``run`` judges the solver on a problem."""
    probes = [run(problem) for problem in small() if problem.name in _PROBES]
    if found := _returns_a_factor(probes):
        return found
    if change := explaining_change(probes, tol, [of_answer], failures):
        return change.diagnosis(len(probes))
    return _infeasible(failures) or _other_criterion(probes)


def _misfit(A: Floats | None, predicted: Floats | None, problem: MCMLProblem) -> float:
    if A is None or predicted is None:
        return np.inf
    size = np.linalg.norm(predicted) + np.linalg.norm(problem._reference.A) / 10
    return float(np.linalg.norm(A - predicted) / size)


@functools.cache
def _prediction(mistake: _Mistake, problem: MCMLProblem) -> Floats | None:
    """Return the matrix A that a solver with this mistake would find, or None if cvxpy fails."""
    X, same = problem.X, same_class(problem._codes)
    if mistake.dropped_column is not None:
        X[:, mistake.dropped_column] = 0
    pull, push = mistake.weights(same.sum(axis=1))
    pull, push = pull[:, None] * same, push * np.ones(len(X))
    return next(minimizers(X, pull, push, sees_itself=mistake.sees_itself), None)


def _fits(mistake: _Mistake, probe: Result) -> bool:
    A, predicted = probe.answer, _prediction(mistake, probe.problem)
    if A is not None and mistake.dropped_column is not None:  # ignore that feature's entries in A
        kept = 1 - np.eye(len(A))[mistake.dropped_column]
        A = A * np.outer(kept, kept)
    return _misfit(A, predicted, probe.problem) <= FIT


def _other_criterion(probes: list[Result]) -> Diagnosis | None:
    for mistake in _MISTAKES:
        # For a dropped column, skip one-column problems: dropping it leaves no data.
        tests = [p for p in probes if mistake.dropped_column is None or len(p.expected) > 1]
        if all(_fits(mistake, probe) for probe in tests):
            return Diagnosis(
                mistake.name,
                f"On all {len(tests)} small problems that test for this mistake, the solver "
                f"minimises the criterion in which {mistake.behavior}. {_REMEDIES[mistake.name]}",
            )
    return None


def _returns_a_factor(probes: list[Result]) -> Diagnosis | None:
    for formula, square in (("L.T @ L", lambda L: L.T @ L), ("L @ L.T", lambda L: L @ L.T)):
        if all(
            p.answer is not None and _misfit(square(p.answer), p.expected, p.problem) <= FIT
            for p in probes
        ):
            return Diagnosis(
                "factor-returned",
                f"On all {len(probes)} small problems that test for this mistake, the solver "
                f"returns a matrix L for which {formula} is the minimiser. Return that product.",
            )
    return None


def _infeasible(failures: list[Result]) -> Diagnosis | None:
    for measure, name, fact in (
        ("asymmetry", "asymmetric", "differs from its transpose"),
        ("infeasibility", "indefinite", "has a negative eigenvalue, and so is no metric"),
    ):
        for failure in failures:
            if measure in failure._exceeded():
                return Diagnosis(name, f"On {failure.problem.name!r}, A {fact}. {_REMEDIES[name]}")
    return None
