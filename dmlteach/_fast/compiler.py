"""Numba, loaded on the first call of a compiled function and not on import."""

import functools
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from types import FunctionType
from typing import Any

from dmlteach._support.threads import interruptibly

# Sums may be reordered, so that loops vectorise; infinities and NaN keep their meaning.
_REORDER_SUMS = {"reassoc", "contract", "nsz", "arcp"}


@functools.cache
def has_numba() -> bool:
    try:
        # Interrupted while it loads or compiles, Numba would stay broken for this process.
        return not interruptibly(lambda: import_module("numba")).config.DISABLE_JIT
    except (ImportError, OSError):  # not installed, too old for NumPy, or its LLVM will not load
        return False


class kernel:
    """Decorate a loop to be compiled on first use, cached on disk, and run without the GIL.

    A kernel may call the kernels of its own file. Keep one call well under a second:
    Ctrl-C is only heard between calls.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.py_func = function
        self._ready: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._ready is not None:
            try:
                return self._ready(*arguments)
            except Exception as error:
                # Ctrl-C that lands while Numba hands back an array arrives as a SystemError.
                cause: BaseException | None = error
                while isinstance(cause, SystemError):
                    cause = cause.__cause__
                if isinstance(cause, KeyboardInterrupt | MemoryError):
                    raise cause from None
                if not _is_from_cache(error):  # which Numba opens for each new type of argument
                    raise
        return interruptibly(lambda: self._first_call(arguments))

    def _first_call(self, arguments: tuple[Any, ...]) -> Any:
        try:
            compiled = self._compile(cache=True)
            result = compiled(*arguments)
        except Exception as error:
            if not _is_from_cache(error):
                raise
            with suppress(Exception):
                self._compile(cache=True).recompile()  # empties it, for the next process to fill
            compiled = self._uncached
            result = compiled(*arguments)
        self._ready = compiled
        return result

    @functools.cached_property
    def _uncached(self) -> Any:
        return self._compile(cache=False)

    def _compile(self, cache: bool) -> Any:
        import numba

        # Numba can only call what it compiled itself, so unwrap the kernels that this one uses.
        code, names = self.py_func.__code__, dict(self.py_func.__globals__)
        for name in code.co_names:
            if isinstance(names.get(name), kernel):
                names[name] = names[name]._uncached
        options: dict[str, Any] = {"fastmath": _REORDER_SUMS, "error_model": "numpy"}
        return numba.njit(cache=cache, nogil=True, **options)(FunctionType(code, names))


def _is_from_cache(error: Exception) -> bool:
    """A cache that is unwritable or damaged can raise any error, so go by where it was raised."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__") == "numba.core.caching" for frame, _ in frames)
