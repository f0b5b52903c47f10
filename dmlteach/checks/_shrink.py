"""Shrink a failure: drop rows and columns, and round what is left, while it still fails."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse

from dmlteach.checks._problem import Problem
from dmlteach.checks._report import Result

_MAX_TRIES, _MAX_SECONDS = 300, 15

Inputs = dict[str, Any]
Axes = list[tuple[str, int]]


def shrunk(
    failure: Result, problems: list[Problem], run: Callable[[Problem], Result], tol: float
) -> Result:
    """Return the result on the simplest input found on which the solver fails in the same way."""
    kinds = {name: type(value) for name, value in failure.inputs.items() if _is_small_sparse(value)}
    start = {name: x.toarray() if name in kinds else x for name, x in failure.inputs.items()}
    dimensions, deadline = _dimensions(start, problems), cpu_clock() + _MAX_SECONDS
    candidates = _simpler(start, dimensions)
    for _ in range(_MAX_TRIES):
        if (inputs := next(candidates, None)) is None or cpu_clock() > deadline:
            break
        try:
            as_given = inputs | {name: kind(inputs[name]) for name, kind in kinds.items()}
            problem = failure.problem._with("shrunk", as_given)
            problem._verify(tol)
        except Exception:  # the model, or cvxpy, cannot take these inputs
            continue
        if not (result := run(problem)).passed and _way(result) == _way(failure):
            failure, candidates = result, _simpler(inputs, dimensions)
    return failure


def _is_small_sparse(value: Any) -> bool:
    return issparse(value) and np.prod(value.shape) <= 1e6


def cpu_clock() -> float:
    """Return the CPU seconds of this process and its children, plus a tenth of the wall clock.

    It is mostly CPU time, so that a busy machine shrinks as far as an idle one.
    """
    return sum(os.times()[:4]) + time.monotonic() / 10


def _way(result: Result) -> tuple[Any, ...]:
    """Return what kind of failure this is, so that shrinking can keep to the same kind."""
    claims = [x if isinstance(x, str) else x is None for x in (result.answer, result.expected)]
    return type(result.error), *claims, result._exceeded() & {"infeasibility", "dual"}


def _dimensions(inputs: Inputs, problems: list[Problem]) -> list[Axes]:
    """Group the axes whose lengths agree in every problem, such as the rows of X and of y."""
    groups = defaultdict(list)
    for name, value in inputs.items():
        for axis in range(value.ndim if isinstance(value, np.ndarray) else 0):
            lengths = [np.shape(p._inputs().get(name, 0))[axis : axis + 1] for p in problems]
            groups[tuple(lengths)].append((name, axis))
    return list(groups.values())


def _simpler(inputs: Inputs, dimensions: list[Axes]) -> Iterator[Inputs]:
    """Yield the inputs with one rounded; then with a half, a quarter, ... of a dimension cut."""
    for name, value in inputs.items():
        if isinstance(value, float | np.ndarray) and np.asarray(value).dtype.kind == "f":
            for digits in [1, 2, 4] if np.ndim(value) else [0, 1, 2, 4]:
                rounded = (
                    np.char.mod(f"%.{digits}g", value).astype(float) if digits else np.ones(())
                )
                if np.array_equal(rounded, value, equal_nan=True):
                    break
                yield inputs | {name: rounded if rounded.ndim else rounded.item()}
    lengths = [inputs[name].shape[axis] for (name, axis), *_ in dimensions]
    for n_parts in 2 ** np.arange(1, max(lengths, default=0).bit_length() + 1):
        for axes, length in zip(dimensions, lengths, strict=True):
            if n_parts < 2 * length:
                for part in np.array_split(np.arange(length), min(n_parts, length))[::-1]:
                    smaller = dict(inputs)
                    for name, axis in axes:
                        smaller[name] = np.delete(smaller[name], part, axis)
                    yield smaller
