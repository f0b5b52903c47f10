"""The loop of every solver: when it stops, what it records, and the progress that it shows."""

import time
from collections import defaultdict
from contextlib import ExitStack
from typing import Self

import numpy as np

from dmlteach._support.progress import progress_bar
from dmlteach._support.threads import own_threads
from dmlteach._support.validation import Floats


class Loop(ExitStack):
    """Call `stop` after each iteration, inside ``with Loop(...) as loop``.

    Every solver is a generator. It yields an iterate, which has an ``objective``, after each step,
    and ends only when it can do no better. Its caller judges the iterate, and tells the loop.
    """

    def __init__(self, title: str, max_iter: int, verbose: bool, total: int | None = None) -> None:
        super().__init__()
        self.max_iter, self.n_iter, self.converged = max_iter, 0, False
        self.columns: defaultdict[str, list[float]] = defaultdict(list)
        self._bar_settings = verbose, title, total

    def __enter__(self) -> Self:
        self._start = time.perf_counter()
        self.enter_context(own_threads())
        self._bar = self.enter_context(progress_bar(*self._bar_settings))
        return self

    def stop(self, converged: bool, **values: float) -> bool:
        """Record an iteration's values, and return whether it is the last."""
        self.n_iter, self.converged = self.n_iter + 1, bool(converged)
        for name, value in {**values, "seconds": time.perf_counter() - self._start}.items():
            self.columns[name].append(float(value))
        self._bar.set_postfix(refresh=False, **values)
        self._bar.update()
        return self.converged or self.ran_out

    @property
    def ran_out(self) -> bool:
        return self.n_iter >= self.max_iter

    @property
    def history(self) -> dict[str, Floats]:
        """Each value after each iteration, with the "seconds" since the start."""
        return {name: np.array(column) for name, column in self.columns.items()}
