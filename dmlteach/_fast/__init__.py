"""All that is compiled, blocked or threaded, and the one place that decides when it runs.

A plain function marked `twinned` runs as written on a small problem, so that nobody waits for a
compiler. A large problem goes to the function of the same name in the file that `TWINS` gives.
Where Numba is missing, or ``NUMBA_DISABLE_JIT=1`` is set, ``in_blocks.py`` feeds it to the plain
function a block at a time. The choice depends on nothing else, so a fit is repeatable.
"""

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from dmlteach._fast import compiler

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Twin(NamedTuple):
    file: str
    size: Callable[..., float]  # of a call, from its arguments
    plain_up_to: float
    needs_numba: bool = True


def _rows(first: Any, *_: Any) -> int:
    return len(first)


def _triplet_numbers(X: Any, triplets: Any, *_: Any) -> int:
    return max(X.shape[1], 8) * (len(triplets.near) + X.shape[1])


TWINS = {
    # neighbors.py, mcml/_anchors.py and mcml/_pairs.py
    "nearest": Twin("search", lambda X, codes, queries, *_: len(X) * len(queries), 1e5),
    "score_lists": Twin("scores", lambda X, codes, queries, *_: len(X) * len(queries), 1e5),
    "closest": Twin("search", lambda X, centres: len(X) * len(centres), 1e4),
    "near_rows": Twin("search", lambda X, codes, Y, *_: len(X) * len(Y), 1e5),
    # tpdml/
    "sigma": Twin("implicit_z", _triplet_numbers, 5e5),
    "z_matrix": Twin("implicit_z", _triplet_numbers, 5e5),
    "row_norms": Twin("implicit_z", lambda Z: hasattr(Z, "row_norms"), 0, needs_numba=False),
    "weighted_gram": Twin("implicit_z", lambda Z, _: Z.size * Z.shape[1], 2**25, needs_numba=False),
    "sweep": Twin("sweeps", _rows, 64),
    # mcml/objective.py
    "evaluate": Twin("softmax", lambda A, Y, X, pairs: len(X) * len(Y), 5e4),
    "evaluate_rows": Twin("symmetric", lambda A, X, pairs: len(X) ** 2, 5e4),
    # baselines/, whose solvers make thousands of calls: beyond a toy, compiling pays at once
    "squared_distances": Twin("pair_sums", _rows, 64),
    "laplacian_product": Twin("pair_sums", _rows, 64),
    "weighted_squares": Twin("pair_sums", _rows, 64),
    "weighted_distances": Twin("pair_sums", _rows, 64),
    "sum_hinges": Twin("pair_sums", _rows, 64),
    "project_pairs": Twin("sweeps", _rows, 64),
    "find_impostors": Twin("impostors", _rows, 64, needs_numba=False),
}


class twinned(Generic[_Arguments, _Result]):
    """Decorate a plain function that has a row in `TWINS`. Call it with positional arguments."""

    def __init__(self, plain: Callable[_Arguments, _Result]) -> None:
        functools.update_wrapper(self, plain)
        self.plain, self.name = plain, plain.__name__

    def __call__(self, *arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        twin = TWINS[self.name]
        if twin.size(*arguments, **keywords) <= twin.plain_up_to:
            return self.plain(*arguments, **keywords)
        if twin.needs_numba and not compiler.has_numba():
            return _find("in_blocks", self.name)(self.plain, *arguments)
        return _find(twin.file, self.name)(*arguments)


@functools.cache
def _find(file: str, name: str) -> Callable[..., Any]:
    return getattr(import_module(f"{__name__}.{file}"), name)
