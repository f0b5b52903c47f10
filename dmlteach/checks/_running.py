"""Run a solver, which may be a generator of iterates: here, or in a process that can be ended."""

import copy
import dataclasses
import inspect
import pickle
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from dmlteach._support.validation import check_count, check_number
from dmlteach.checks._calling import NoAnswer, OutOfTime, watching
from dmlteach.checks._problem import Problem
from dmlteach.checks._program import Program
from dmlteach.checks._report import Result

GROWTH = 2**0.25  # a generator is judged four times while the number of its iterates doubles


class Snapshot(NamedTuple):
    returned: Any
    n_iterates: int
    """0 if the solver is no generator."""
    seconds: float
    """Spent inside the solver so far."""
    result: Result
    """What it has raised and warned of."""


class Runner:
    """Calls one solver on one problem after another. Use it in a ``with`` block."""

    def __init__(self, solver: Callable[..., Any], time_limit: float | None, max_iter: int) -> None:
        check_count("max_iter", max_iter)
        if time_limit is not None:
            check_number("time_limit", time_limit)
            if isinstance(solver, Program):  # which is a process already
                solver, time_limit = dataclasses.replace(solver, time_limit=time_limit), None
        self._solver, self._time_limit, self._max_iter = solver, time_limit, max_iter
        self._pool: Any = None

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def judged(self, problem: Problem, tol: float, growth: float = GROWTH) -> Iterator[Snapshot]:
        """Yield the verdict on the answer, or on the iterates as their number grows by a factor."""
        task = problem._inputs(), growth, self._max_iter
        for shot in self._apart(task) if self._time_limit else _snapshots(self._solver, *task):
            shot.result.problem = problem
            problem._judge(shot.returned, shot.result, tol)
            yield shot
            if shot.result.answer is None and not shot.result.measures:  # nothing to judge
                return

    def _apart(self, task: tuple[Any, ...]) -> Iterator[Snapshot]:
        """Yield the snapshots from a worker process, which is killed at the time limit."""
        # Unlike the standard library's, this pool can send a function typed in a notebook.
        from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

        if self._pool is None:
            self._pool = ProcessPoolExecutor(1)
            try:
                self._pool.submit(_keep, self._solver).result()
            except (pickle.PicklingError, BrokenProcessPool) as error:
                raise TypeError(
                    "time_limit runs the solver in another process, but it cannot be pickled. "
                    "Define it in a module, or leave time_limit out."
                ) from error
        limit, shot = self._time_limit or 0, Snapshot(None, 0, 0.0, Result(None))
        try:
            while new := self._pool.submit(_advance, task).result(max(limit - shot.seconds, 0)):
                yield (shot := new)
                task = ()
            return
        except TimeoutError:
            failure: NoAnswer = OutOfTime(f"the solver did not finish in {limit:g} s")
        except Exception as error:  # the process has died, or its answer cannot be sent
            failure = NoAnswer(f"the solver's process failed: {error}")
        self.__exit__()
        yield shot._replace(result=Result(None, faults=[str(failure)], error=failure))


def _snapshots(
    solver: Callable[..., Any], inputs: dict[str, Any], growth: float, max_iter: int
) -> Iterator[Snapshot]:
    copies, result, returned, seconds = copy.deepcopy(inputs), Result(None), None, 0.0
    by_name = _takes_by_name(solver, inputs)
    with watching(inputs, copies, result, "the solver"):
        start = time.perf_counter()
        returned = solver(**copies) if by_name else solver(*copies.values())
        seconds = time.perf_counter() - start
    if not isinstance(returned, Iterator):
        yield Snapshot(returned, 0, seconds, result)
        return
    iterates, returned, count, goal = _and_returned(returned), None, 0, 0
    while count == goal < max_iter:
        goal = min(max(count + 1, round(count * growth)), max_iter)
        result = Result(None, warnings=result.warnings[:1])
        with watching(inputs, copies, result, "the solver"):
            start = time.perf_counter()
            for iterate in islice(iterates, goal - count):
                returned, count = iterate, count + 1
            seconds += time.perf_counter() - start
        yield Snapshot(returned, count, seconds, result)


def _takes_by_name(solver: Callable[..., Any], inputs: dict[str, Any]) -> bool:
    """Whether the solver accepts the inputs as keyword arguments."""
    try:
        signature = inspect.signature(solver)
        signature.bind(**inputs)
    except (TypeError, ValueError):
        return False
    return True


def _and_returned(iterates: Any) -> Iterator[Any]:
    """Yield a generator's iterates, and then its return value unless that is None."""
    if (last := (yield from iterates)) is not None:
        yield last


_in_worker: dict[str, Any] = {}


def _keep(solver: Callable[..., Any]) -> None:
    _in_worker["solver"] = solver


def _advance(task: tuple[Any, ...]) -> Snapshot | None:
    """In the worker, return the first snapshot of a new task, or without one the next snapshot."""
    if task:
        _in_worker["snapshots"] = _snapshots(_in_worker["solver"], *task)
    return next(_in_worker["snapshots"], None)
