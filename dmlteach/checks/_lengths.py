"""The length L, over which a verdict measures how much each quantity changes.

Unless the user gives it, L is the least of the problem's own lengths. So a length that is missed
can loosen the check, but a further one can only tighten it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from cvxpy.constraints import Inequality, NonNeg

from dmlteach._support.validation import Floats
from dmlteach.checks._conic import NO_BOUND
from dmlteach.checks._formulas import evaluator, has_linear_term, is_linear, linear_arguments
from dmlteach.checks._unknowns import Unknowns

_ROUNDING = 1e-10  # a distance below this share of the largest entry is rounding error
_DRIFT = 1e-8  # among many optima, entries that should be equal drift apart by up to this share
_LAST_DIGITS = 1e-14  # two objective values that differ by at most this share count as equal
_N_AXES = 25  # the most axes that `_newton_steps` samples: enough for a median
_STEADY = 2  # a distance is real if a rougher solve gives the same one, within this factor


class Length(NamedTuple):
    value: float
    source: str


def own_lengths(
    problem: Any,
    constraints: list[Any],
    unknowns: Unknowns,
    x: Floats,
    rough: Floats,
    extent: float,
) -> list[Length]:
    """Return the problem's lengths at its optimum x, the least first.

    A distance that should be 0, such as that to an active constraint, comes out as the oracle's
    error. It is told from a real one by being larger at the ``rough`` optimum.
    """

    def real(fine: Any, coarse: Any) -> Floats:
        """Return the distances that are above rounding error, and about the same in both solves."""
        fine, coarse = np.atleast_1d(fine, coarse)
        is_steady = (coarse < _STEADY * fine) & (fine < _STEADY * coarse)
        return fine[is_steady & (fine > _ROUNDING * extent)]

    lengths = []
    at_both = (_distances(problem, constraints, unknowns, point) for point in (x, rough))
    for (source, fine), (_, coarse) in zip(*at_both, strict=True):
        if len(distances := real(fine, coarse)):  # a median, since one outlier would set a mean
            lengths.append(Length(float(np.quantile(distances, 0.5, method="lower")), source))
    lengths = lengths or [Length(1.0, "taken for a problem that has no length of its own")]
    if len(largest := real(np.abs(x).max(), np.abs(rough).max())):
        lengths.append(Length(float(largest[0]), "the largest entry of the optimum"))
    else:
        lengths.append(Length(1.0, "taken for an optimum that is 0, or not unique"))
    return sorted(lengths)


def _distances(
    problem: Any, constraints: list[Any], unknowns: Unknowns, x: Floats
) -> Iterator[tuple[str, Any]]:
    """Yield distances that stay the same when the problem is shifted or its formulas are scaled."""
    for part in unknowns.split(x):
        spread = np.ptp(part) if np.ptp(part) > _DRIFT * np.abs(part).max() else 0
        yield "the spread of the optimum's entries", spread
    for constraint in constraints:
        if isinstance(constraint, Inequality | NonNeg) and is_linear(constraint):
            distances, is_bound = _to_zero(constraint.expr, unknowns, x)
            # Yield bounds on single entries separately: loose ones often share A with other rows.
            yield "the distance to an inactive bound", distances[is_bound]
            yield "the distance to an inactive constraint", distances[~is_bound]
    # A term's centre is where its argument is 0: a ball's centre, a cone's tip, a perfect fit.
    for argument in linear_arguments(problem.objective, constraints):
        yield "the distance to the centre of a nonlinear term", _to_zero(argument, unknowns, x)[0]
    # For xᵀPx + qᵀx, add the distance to its minimum, which the linear term moves away from 0.
    cost = problem.objective.expr
    if cost.is_quadratic() and not cost.is_affine() and has_linear_term(cost):
        yield "the distance to the unconstrained minimum", _newton_steps(cost, unknowns, x)


def _to_zero(formula: Any, unknowns: Unknowns, x: Floats) -> tuple[Floats, Any]:
    """Return each row's |a·x + b| over its median |a_j| ≠ 0, and whether it has only one a_j."""
    A, b = unknowns.coefficients(formula)
    counts, sizes = np.diff(A.indptr), np.abs(A.data)
    sizes = sizes[np.lexsort((sizes, np.repeat(np.arange(len(b)), counts)))]  # sorted in each row
    kept = (counts > 0) & (np.abs(b) < NO_BOUND)
    slopes = sizes[(A.indptr[:-1] + (counts - 1) // 2)[kept]]
    return np.abs(A @ x + b)[kept] / slopes, counts[kept] == 1


def _newton_steps(quadratic: Any, unknowns: Unknowns, x: Floats) -> Floats:
    """Return |slope / curvature| along some of the axes. Central differences are exact here."""
    step, value, distances = max(np.abs(x).max(), 1), evaluator(quadratic), []
    for entry in range(0, len(x), len(x) // _N_AXES + 1):
        move = step * (np.arange(len(x)) == entry)
        low, middle, high = (unknowns.at(x + k * move, value) for k in (-1, 0, 1))
        is_level = abs(high - low) <= _LAST_DIGITS * abs(middle)
        distances.append(0 if is_level else step * (high - low) / (2 * (high + low - 2 * middle)))
    return np.abs(np.array(distances))


def length_of_another_optimum(answer: list[Floats], optimum: list[Floats], L: float) -> Length:
    """Return the spread of an answer that lies far from cvxpy's optimum, and otherwise infinity.

    Among many optima cvxpy takes a central one, whose lengths may be only those of a loose box.
    """
    distance = max(
        np.abs(ours - theirs).max() for ours, theirs in zip(answer, optimum, strict=True)
    )
    if distance < L / 10:
        return Length(np.inf, "")
    spread = max(float(np.ptp(part)) for part in answer)
    if spread > _ROUNDING * distance:
        return Length(spread, "the spread of the answer's entries")
    return Length(1.0, "taken for an answer that has no length of its own")
