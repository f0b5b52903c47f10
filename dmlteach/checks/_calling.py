"""Call the user's function, and record its exceptions and malformed answers as faults."""

import os
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from dmlteach._support.validation import Floats, check_number
from dmlteach.checks._report import Result

# Beyond this, the powers that we take of an answer could overflow.
_LARGEST_ANSWER = 1e60


class NoAnswer(RuntimeError):
    """A process that was to solve a problem has left no answer. The message is the whole fault."""


class OutOfTime(NoAnswer):
    pass


def check_arguments(tol: float, **functions: Any) -> None:
    check_number("tol", tol, above=1e-7, at_most=0.1, or_equal=True)
    for name, function in functions.items():
        if not callable(function):
            raise TypeError(
                f"{name} must be a function; got {type(function).__name__}. "
                "Pass the function itself, without calling it."
            )


@contextmanager
def watching(inputs: dict[str, Any], copies: dict[str, Any], result: Result, who: str) -> Iterator:
    """Write into ``result`` what the block raises or warns of, and which copy it has changed."""
    with warnings.catch_warnings(record=True) as caught:
        # The verdict must not depend on whether the caller turns warnings into errors.
        warnings.simplefilter("default")
        try:
            yield
        except (Exception, SystemExit) as error:
            result.error = error
            is_ours = isinstance(error, NoAnswer)
            result.faults.append(str(error) if is_ours else f"{who} raised {_describe(error)}")
    result.warnings += [w.message for w in caught if isinstance(w.message, Warning)]
    for name, value in inputs.items():
        if _contents(value) != _contents(copies[name]):
            result.faults.append(f"{who} wrote into its input {name}: work on a copy")


def _contents(value: Any) -> bytes | None:
    """Return an array's entries as bytes, to detect writes to it. Return None for other values."""
    if issparse(value):  # by its entries, since a solver may well sort their indices
        entries = csr_array(value.reshape(1, -1) if value.ndim == 1 else value, copy=True)
        entries.sum_duplicates()
        entries.eliminate_zeros()
        return np.concatenate([entries.data, entries.indices, entries.indptr]).tobytes()
    return value.tobytes() if isinstance(value, np.ndarray) and value.dtype != object else None


def call(function: Callable[..., Any], x: Floats, result: Result, who: str) -> Any:
    """Return ``function`` of a copy of x, or None if it raises."""
    copy = x.copy()
    with watching({"x": x}, {"x": copy}, result, who):
        return function(copy)


def as_answer(name: str, returned: Any, shape: tuple[int, ...], result: Result) -> Floats | None:
    """Return a finite float copy of the right shape, or None after noting why there is none."""
    if result.error is not None:
        return None
    try:
        numbers = returned.get("x") if type(returned).__name__ == "OptimizeResult" else returned
        array = np.array(numbers.toarray() if issparse(numbers) else numbers)
    except Exception:  # a ragged list, or another library's array that refuses to convert
        array = np.array(None)
    is_flat = array.ndim == 1 or shape == (1,)
    if is_flat and array.size == np.prod(shape) == max(shape, default=1):
        array = array.reshape(shape)  # a file cannot tell a vector from a matrix of one row
    if returned is None:
        fault = "is None: is a return statement missing?"
    elif array.dtype.kind == "c":
        fault = "is complex: for a symmetric matrix use np.linalg.eigh, not eig"
    elif array.dtype.kind not in "fiu":
        fault = f"is not an array of numbers: got {type(returned).__name__}"
    elif array.shape != shape:
        fault = f"has shape {array.shape}, not {shape}"
    elif not np.isfinite(array).all():
        fault = "holds NaN or infinity"
    elif float(np.abs(array).max(initial=0)) > _LARGEST_ANSWER:
        fault = f"has blown up: it holds {np.abs(array).max():.1e}"
    else:
        return np.asarray(array, dtype=np.float64)
    result.faults.append(f"{name} {fault}")
    return None


def _describe(error: BaseException) -> str:
    text = type(error).__name__ + (f": {error}" if str(error) else "")
    # The first frame that is not ours is the user's. We want the last one in that file.
    stack = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in stack if not frame.filename.startswith(os.path.dirname(__file__))]
    own = [frame for frame in frames if frame.filename == frames[0].filename and frame.line]
    return f"{text} (in {own[-1].name}, at `{own[-1].line}`)" if own else text
