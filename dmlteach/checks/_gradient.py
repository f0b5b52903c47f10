"""Check a gradient against finite differences whose own error is estimated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dmlteach._support.validation import Floats
from dmlteach.checks._calling import as_answer, call, check_arguments
from dmlteach.checks._problem import Problem
from dmlteach.checks._report import Diagnosis, Report, Result

_STEPS = 1e-2 / 20.0 ** np.arange(11)


@dataclass
class _Point(Problem):
    name: str
    x: Floats
    note: str = ""
    x_is_generic: bool = False

    def _inputs(self) -> dict[str, Any]:
        return {"x": self.x}


class _Slopes(NamedTuple):
    values: Floats
    errors: Floats

    def mismatch(self, claimed: Floats) -> Floats:
        """Return each entry's relative error, beyond what the differences' own error explains."""
        size = np.abs(self.values) + 1e-3 * np.abs(self.values).max()
        return np.maximum(np.abs(claimed - self.values) - 3 * self.errors, 0) / size


class _Trial(NamedTuple):
    result: Result
    slopes: _Slopes | None = None
    """None if the differences could not be taken, or are too uncertain to judge by."""
    returned: Floats | None = None
    """The gradient, even if it came with its two axes swapped."""


def check_gradient(
    function: Callable[..., Any],
    gradient: Callable[..., Any],
    x: ArrayLike,
    *,
    tol: float = 1e-4,
    symmetric: bool | None = None,
) -> Report:
    """Compare every entry of a gradient with central differences, and say what is wrong with it.

    Where the function is flat at ``x`` or has a kink there, differences prove nothing. The check
    then moves to a point nearby, and the report says so.

    Parameters
    ----------
    function : callable
        ``function(x)`` returns a number. It is called about ten times for each entry of ``x``.
    gradient : callable
        ``gradient(x)`` returns an array of the shape of ``x``.
    x : array of any shape
        Choose a point with nothing special about it: the identity matrix hides many mistakes.
    tol : float
        The relative error allowed in each entry, from 1e-7 to 0.1. An entry below a thousandth of
        the largest is measured against that thousandth.
    symmetric : bool or None
        Whether the function is defined on symmetric matrices only, so that entries (i, j) and
        (j, i) must move together. None means: if both ``x`` and the gradient are symmetric.

    Returns
    -------
    Report

    Examples
    --------
    >>> check_gradient(lambda x: x @ x, lambda x: 2 * x, [1.0, 2.0]).passed
    True
    >>> check_gradient(lambda x: x @ x, lambda x: x, [1.0, 2.0]).diagnosis
    'gradient-factor'
    """
    check_arguments(tol, function=function, gradient=gradient)
    x = np.asarray(x)
    if x.dtype.kind not in "fiu" or x.size == 0 or not np.isfinite(x).all():
        raise ValueError("x must be an array of finite real numbers, with at least one entry.")
    x = x.astype(np.float64)
    if symmetric and not _is_symmetric(x):
        raise ValueError("With symmetric=True, x must be a symmetric matrix: pass (x + x.T) / 2.")

    def attempt(point: _Point) -> _Trial:
        return _compare(function, gradient, point, tol, symmetric)

    trial = attempt(_Point("the gradient at x", x))
    if trial.slopes is None and trial.result.passed:
        note = "At x itself the function is flat, has a kink, or is at the edge of its domain."
        trial = attempt(_Point("the gradient near x", _nearby(x), note, x_is_generic=True))
    if trial.slopes is None and trial.result.passed:
        raise ValueError(
            "Finite differences cannot judge a gradient at or near x: the function is flat, noisy "
            "or not smooth there. Choose another x, and compute the function in float64."
        )
    diagnosis = None
    if not trial.result.passed and trial.slopes is not None:
        second = attempt(_Point("", _nearby(trial.result.problem.x)))
        diagnosis = _diagnose([trial, second], tol)
    return Report("Gradient", tol, [trial.result], diagnosis)


def _is_symmetric(A: Floats) -> bool:
    is_square = A.ndim == 2 and A.shape[0] == A.shape[1] > 1
    return is_square and bool(np.abs(A - A.T).max() <= 1e-9 * np.abs(A).max())


def _nearby(x: Floats) -> Floats:
    """Return a point near x that is positive, or symmetric and PSD, if x is."""
    shift = np.random.RandomState(0).uniform(0.2, 1, x.shape)
    if _is_symmetric(x):
        shift = shift @ shift.T / len(x)
    return np.asarray(x + 0.1 * (np.abs(x).max() or 1.0) * shift)


def _compare(
    function: Callable[..., Any],
    gradient: Callable[..., Any],
    point: _Point,
    tol: float,
    symmetric: bool | None,
) -> _Trial:
    x, result = point.x, Result(point)
    value = _evaluate(function, x, result)
    if not result.passed:
        return _Trial(result)
    returned = call(gradient, x, result, "the gradient")
    claimed = result.answer = as_answer("the gradient", returned, x.shape, result)
    if claimed is None and x.ndim == 2 and result.error is None:
        claimed = as_answer("", returned, x.shape[::-1], Result(point))
    if claimed is None:
        return _Trial(result)
    if symmetric is None:
        symmetric = _is_symmetric(x) and _is_symmetric(claimed)
    if symmetric:
        point.note = f"{point.note} Entries (i, j) and (j, i) were moved together.".strip()

    slopes = _differentiate(function, x, value, symmetric, tol)
    result.expected = np.where(np.abs(slopes.values) > slopes.errors, slopes.values, 0.0)
    if not slopes.errors.max() < 1e-2 * np.abs(slopes.values).max():
        is_constant = not slopes.values.any() and np.isfinite(slopes.errors).all()
        if point.x_is_generic and is_constant and claimed.any():
            result.faults.append("the function does not change with x, but the gradient is not 0")
        return _Trial(result)
    if result.answer is not None:
        mismatch = slopes.mismatch(claimed)
        worst = tuple(map(int, np.unravel_index(mismatch.argmax(), x.shape)))
        fault = (
            f"entry {list(worst)} is {claimed[worst] + 0:.4g} where finite differences give "
            f"{result.expected[worst]:.4g}: relative error {{}}"
        )
        result._require("error", mismatch.max(), tol, fault)
    return _Trial(result, slopes, claimed)


def _evaluate(function: Callable[..., Any], x: Floats, result: Result) -> float:
    returned = call(function, np.asarray(x), result, "the function")
    value = as_answer("the function's value", returned, (), result)
    return np.nan if value is None else float(value)


def _differentiate(
    function: Callable[..., Any], x: Floats, value: float, symmetric: bool, tol: float
) -> _Slopes:
    def value_at(point: Floats) -> float:
        return _evaluate(function, point, Result(None))

    slopes = _Slopes(np.zeros(x.shape), np.zeros(x.shape))
    for index in np.ndindex(x.shape):
        if symmetric and index[0] > index[1]:
            found = float(slopes.values.T[index]), float(slopes.errors.T[index])
        else:
            direction = np.zeros(x.shape)
            direction[index] = 1
            direction = (direction + direction.T) / 2 if symmetric else direction
            found = _slope(value_at, x, direction, max(1.0, abs(float(x[index]))), value, tol)
        slopes.values[index], slopes.errors[index] = found
    return slopes


def _slope(
    value_at: Callable[[Floats], float],
    x: Floats,
    direction: Floats,
    unit: float,
    value: float,
    tol: float,
) -> tuple[float, float]:
    """Return the central difference at the best of ever smaller steps, and a bound on its error."""
    best, least_error, previous = 0.0, np.inf, np.nan
    for h in (unit * _STEPS).tolist():
        rounding = np.finfo(float).eps * abs(value) / h
        if rounding > least_error or least_error < tol / 30 * abs(best):
            break
        ahead, behind = value_at(x + h * direction), value_at(x - h * direction)
        if ahead == value == behind and best != 0:  # the step is too small for the function to see
            break
        slope = (ahead - behind) / (2 * h)
        # The middle term compares the two one-sided slopes, which differ at a kink for any step.
        error = abs(slope - previous) + abs(ahead - 2 * value + behind) / (2 * h) + rounding
        if error < least_error:
            best, least_error = slope, error
        previous = slope
    return best, least_error


def _diagnose(trials: list[_Trial], tol: float) -> Diagnosis | None:
    """Name the one simple change that makes the gradient right at both points, if there is one."""
    pairs = [(t.slopes, t.returned) for t in trials if t.slopes and t.returned is not None]
    if len(pairs) < len(trials):
        return None

    def is_mended_by(change: Callable[[Floats], Floats]) -> bool:
        return all(
            change(g).shape == slopes.values.shape and slopes.mismatch(change(g)).max() <= tol
            for slopes, g in pairs
        )

    true, claimed = pairs[0][0].values.ravel(), pairs[0][1].ravel()
    factor = float(claimed @ true / (true @ true))
    where = "At this point and at a second one nearby, the gradient is"
    if is_mended_by(lambda g: g):
        return None
    found = []
    if is_mended_by(np.transpose):
        found += [Diagnosis("gradient-transpose", f"{where} the transpose of the right one.")]
    if is_mended_by(np.negative):
        found += [Diagnosis("gradient-sign", f"{where} the negative of the right one.")]
    elif abs(factor) > 1e-12 and is_mended_by(lambda g: g / factor):
        text = (
            f"{where} {factor:.4g} times the right one (that is, divided by {1 / factor:.4g}). "
            "Look for a 2 from a square, or a sum in place of a mean."
        )
        found += [Diagnosis("gradient-factor", text)]
    return found[0] if len(found) == 1 else None
