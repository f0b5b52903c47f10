"""The check of a solver: verify cvxpy's answers, judge the solver's, then diagnose and shrink."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from itertools import product
from typing import Any

import numpy as np

from dmlteach._support.validation import as_generator, check_choice, check_count
from dmlteach.checks import _mistakes, _search
from dmlteach.checks._calling import OutOfTime, check_arguments
from dmlteach.checks._problem import Problem
from dmlteach.checks._report import Report, Result, flatten, zeros
from dmlteach.checks._running import Runner
from dmlteach.checks._shrink import shrunk

Solver = Callable[..., Any]

_BUILT_IN = ("tpdml", "mcml")  # each is a package here, with its own problems and diagnoses
_SAME_LENGTH = 1e-3  # a margin in log10, so that scale=100 is still tried when L = 100.01
_SIZES = range(1, 11)
_CALLS = 150  # a fault that shows on 3% of the calls is then found 99 times in 100


def check_solver(
    solver: Solver,
    model: Callable[..., Any] | str,
    problems: Any = None,
    *,
    tol: float = 1e-4,
    scale: Any = None,
    sizes: Iterable[int] = _SIZES,
    draws: int | None = None,
    repeats: int | None = None,
    time_limit: float | None = None,
    max_iter: int = 20_000,
    shrink: bool = True,
    random_state: Any = 0,
) -> Report:
    """Judge a solver of any convex problem against a cvxpy model of that problem.

    The objective, and each entry of each constraint, may miss by ``tol`` times its change over one
    length L, plus rounding and the oracle's precision. L is ``scale``, if that is given. Otherwise
    it is the least of the problem's own lengths, or 1 if it has none, and nothing may miss by more
    than ``tol`` times its own size either (or than ``tol``, if that size is 0).

    The answer is not compared with cvxpy's point, which need not be the only optimum.

    Parameters
    ----------
    solver : callable
        ``solver(**inputs)`` returns the variable's value, or a tuple with one for each variable.
        For a problem without an optimum, it returns ``cvxpy.INFEASIBLE`` or ``cvxpy.UNBOUNDED``.
        It may instead yield such values, one for each iteration, even for ever. See also `program`.
    model : callable, "tpdml" or "mcml"
        ``model(**inputs)`` returns ``(problem, variable)`` or ``(problem, [variables])``. The
        problem's other variables, such as slacks, are given their best values. A constraint in the
        list asks for its dual, in cvxpy's sign convention. `models` has
        examples. The two names stand for `check_tpdml_solver` and `check_mcml_solver`.
    problems : list of dict, or callable, optional
        The inputs of each problem; or a function ``(rng, size)`` that draws such a dict;
        or a list of both. Each of `models` has
        problems of its own, which are the default.
    tol : float
        From 1e-7 to 0.1.
    scale : float or list, optional
        A distance in the variables that matters to you, such as their typical size, to be used as
        L. One number, or a list with a number or an array for each variable that the solver
        returns. Not for the two built-in checks.
    sizes : sequence of int
        The sizes with which such a function is called.
    draws : int, optional
        How often it is called for each size. By default three times, and if all pass and
        ``repeats`` is not set, until there are 120 problems.
    repeats : int, optional
        How often to run each problem. By default once, and if all pass, the generated ones again
        until the solver has been called 150 times.
    time_limit : float, optional
        The seconds allowed for each call. The solver then runs in another process.
    max_iter : int
        The most iterates to draw from a generator. The check stops sooner when they have stayed
        within ``tol`` while their number grew fourfold.
    shrink : bool
        Whether to look for the smallest input that fails as the first failure does.
    random_state : int or NumPy generator
        Seeds the function that draws problems.

    Returns
    -------
    Report

    Raises
    ------
    ValueError
        If the model is not DCP, or is too large.
    RuntimeError
        If cvxpy's answer to a problem cannot be verified, so that no verdict would be safe.

    Examples
    --------
    >>> import cvxpy as cp
    >>> def nearest_nonnegative(a):
    ...     x = cp.Variable(len(a), nonneg=True)
    ...     return cp.Problem(cp.Minimize(cp.sum_squares(x - a))), x
    >>> def draw(rng, size):
    ...     return {"a": rng.normal(size=size)}
    >>> check_solver(lambda a: a.clip(0), nearest_nonnegative, draw).passed
    True
    >>> check_solver(lambda a: abs(a), nearest_nonnegative, draw).smallest_failure.inputs
    {'a': array([-0.1])}
    """
    check_arguments(tol, solver=solver)
    check_count("repeats", repeats, or_none=True)
    check_count("draws", draws, or_none=True)
    with Runner(solver, time_limit, max_iter) as runner:
        drawn = _problems(model, problems, tol, scale, random_state, sizes, draws)
        chosen, run = next(drawn), functools.partial(_trial, runner, tol)
        results = list(map(run, chosen))
        while repeats is None and all(results) and len(results) < 0.8 * _CALLS:
            if (more := next(drawn, None)) is None:
                break
            chosen, results = chosen + more, results + list(map(run, more))
        unsteady = _repeat(run, results, repeats)
        failures = [result for result in results if not result.passed]
        has_answers, smallest = any(failure.answer is not None for failure in failures), None
        diagnosis = _diagnose(model, results, run, tol) if has_answers else None
        if failures and not isinstance(failures[0].error, OutOfTime):
            if failures[0] in unsteady or run(failures[0].problem).passed:
                diagnosis = diagnosis or _mistakes.unrepeatable(failures[0])
            elif shrink:
                smallest = shrunk(failures[0], chosen, run, tol)
    name = model.upper() if isinstance(model, str) else getattr(model, "__name__", "The model's")
    report = Report(f"{name} solver", tol, results, diagnosis)
    report.smallest_failure = smallest
    report.blind_to = None if failures else _blind_spot(results, tol)
    is_cautious = scale is None and not _built_in(model)
    if failures and is_cautious and report.diagnosis in (None, "stopped-early"):
        report.passing_scale = passing_scale(results, tol)
    return report


def check_tpdml_solver(
    solver: Solver, problems: Any = "default", *, tol: float = 1e-4, **options: Any
) -> Report:
    """Judge a solver of TPDML's weight problem against cvxpy, and say what is wrong with it.

    An answer passes when w ≥ 0, its objective P is within ``tol`` of the optimum, and it lies
    within ``5 * sqrt(tol)`` of the minimiser, all relatively. If the solver returns α too, α must
    lie in [0, C] and bring the relative duality gap within ``2 * tol``.

    Parameters
    ----------
    solver : callable
        ``solver(Z, C)`` returns ``w``, ``(w, alpha)``, or an object with those attributes.
        It may yield them instead. After a failure it is also called on other small problems.
    problems : "default", "stress", TPDMLProblem, or a list of these
        A solver that is right but simple passes the default set, and may fail the stress set.
    tol : float
        From 1e-7 to 0.1.
    **options
        ``repeats``, ``time_limit``, ``max_iter`` and ``shrink``, as for `check_solver`.

    Returns
    -------
    Report

    Raises
    ------
    RuntimeError
        If cvxpy's answer to a problem cannot be verified, so that no verdict would be safe.

    Examples
    --------
    >>> from dmlteach.tpdml import solve
    >>> check_tpdml_solver(solve).passed
    True
    >>> report = check_tpdml_solver(lambda Z, C: solve(Z, C / len(Z)).w)
    >>> report.diagnosis, report.first_failure.problem.name
    ('mean-for-sum', 'small C')
    """
    return check_solver(solver, "tpdml", problems, tol=tol, **options)


def check_mcml_solver(
    solver: Solver, problems: Any = "default", *, tol: float = 1e-4, **options: Any
) -> Report:
    """Judge a solver of MCML's problem against cvxpy, and say what is wrong with it.

    An answer passes when it is symmetric and PSD, its criterion J is within ``tol`` of the optimum
    (absolutely), and its optimality measure is as small as that implies. A is not compared with
    cvxpy's, because the minimiser need not be unique.

    Parameters
    ----------
    solver : callable
        ``solver(X, y)`` returns the d × d matrix A, or yields one after another. After a failure it
        is also called on other small problems.
    problems : "default", "stress", MCMLProblem, or a list of these
        A solver that is right but simple passes the default set, and may fail the stress set.
    tol : float
        From 1e-7 to 0.1.
    **options
        ``repeats``, ``time_limit``, ``max_iter`` and ``shrink``, as for `check_solver`.

    Returns
    -------
    Report

    Raises
    ------
    RuntimeError
        If cvxpy's answer to a problem cannot be verified, so that no verdict would be safe.

    Examples
    --------
    >>> from dmlteach import MCML
    >>> check_mcml_solver(lambda X, y: MCML().fit(X, y).get_mahalanobis_matrix()).passed
    True
    """
    return check_solver(solver, "mcml", problems, tol=tol, **options)


def verified_problems(
    model: Any, problems: Any, tol: float, scale: Any = None, random_state: Any = 0
) -> list[Problem]:
    """Return the problems that the arguments of `check_solver` mean, with their optima found."""
    return next(_problems(model, problems, tol, scale, random_state, _SIZES, None))


def passing_scale(results: list[Result], tol: float) -> float | None:
    """Return the least power of ten that, given as ``scale``, would pass every failure.

    The search stops at the largest L or entry of an optimum, rounded up to a power of ten, since
    a large enough scale would pass any answer.
    """
    failures = [result for result in results if not result.passed]
    if not all(r._has_numbers() and r._is_only_inexact() for r in failures):
        return None
    least = min(failure.scale for failure in failures)
    most = max(max(r.scale, np.abs(flatten(r.expected)).max()) for r in results if r.scale)
    for exponent in range(
        int(np.ceil(np.log10(least) - _SAME_LENGTH)), int(np.ceil(np.log10(most))) + 1
    ):
        with suppress(RuntimeError):  # no verdict at this scale
            if all(r.problem._passes_with_scale(10.0**exponent, r, tol) for r in failures):
                return 10.0**exponent
    return None


def _built_in(model: Any) -> Any:
    """Return the package that holds the model's own problems and diagnoses, if it has one."""
    if not callable(model):
        check_choice("model", model, _BUILT_IN, also="a function that builds a cvxpy problem")
    elif str(getattr(model, "__module__", "")).startswith(f"{__package__}."):
        model = model.__name__
    return import_module(f"{__package__}.{model}") if model in _BUILT_IN else None


def _problems(
    model: Any,
    problems: Any,
    tol: float,
    scale: Any,
    random_state: Any,
    sizes: Iterable[int],
    draws: int | None,
) -> Iterator[list[Problem]]:
    """Yield the problems, verified. Unless ``draws`` is set, go on with further generated ones."""
    if not isinstance(sizes, Iterable):
        raise ValueError(f"sizes must be a list, such as [5] or range(1, 11); got {sizes!r}.")
    package, rng, sizes = _built_in(model), as_generator(random_state), list(sizes)
    for size in sizes or [0]:
        check_count("Each of the sizes", size)
    if problems is None:
        problems = "default" if package else getattr(model, "problems", [])
    is_list = isinstance(problems, Iterable) and not isinstance(problems, str | Mapping)
    items = list(problems) if is_list else [problems]
    if not items:
        raise ValueError("problems is empty, so anything would pass. Give at least one problem.")
    if package and scale is not None:
        raise ValueError(
            "The built-in checks of TPDML and MCML have measures of their own, and take no scale. "
            "Leave it out, or check against a model of your own."
        )
    make = package.make if package else _maker(model, scale)
    chosen: list[Problem] = []

    def add(item: Any, size: int = 0, n_spare: int = 3) -> None:
        problem = item(rng, size) if size else item
        if isinstance(problem, Mapping):
            problem = make(f"{'generated' if size else 'problem'} {len(chosen)}", **problem)
            problem._generated = size > 0
        elif not (package and isinstance(problem, package.make)):
            also = f", 'default', 'stress' or a {package.make.__name__}" if package else ""
            raise TypeError(
                "Each of the problems must be a dict of the model's inputs, a function (rng, size) "
                f"that returns one{also}; got {type(problem).__name__}."
            )
        try:
            problem._verify(tol)
        except RuntimeError:
            if not (size and n_spare):
                raise
            return add(item, size, n_spare - 1)  # one unlucky draw need not end the check
        chosen.append(problem)

    for item in items:
        if package and isinstance(item, str):
            for problem in package.named(item):
                add(problem)
        else:
            for size in np.repeat(sizes, draws or 3).tolist() if callable(item) else [0]:
                add(item, size)
    yield list(chosen)
    while not draws and any(map(callable, items)):
        first = len(chosen)
        for item, size in product(filter(callable, items), sizes):
            add(item, size)
        yield chosen[first:]


def _maker(model: Any, scale: Any) -> Callable[..., Problem]:
    """Run the self-test, and return a function that makes a problem from a name and inputs."""
    from dmlteach.checks._model import ModelProblem, self_test  # which import cvxpy

    self_test()
    return lambda name, /, **inputs: ModelProblem(name, model, inputs, scale)


def _blind_spot(results: list[Result], tol: float) -> str | None:
    """Return the name of a trivial answer, such as zeros, that passes every problem, or None."""
    idle: dict[str, Callable[[Result], Any]] = {"zeros": lambda result: zeros(result.expected)}
    for name in results[0].problem._inputs():
        idle[f"its input {name}"] = functools.partial(lambda key, r: r.inputs.get(key), name)
    if len(results) > 1:
        idle[f"the answer to {results[0].problem.name!r}"] = lambda _: results[0].expected
    if any(r.problem._as_returned(r.expected, r.duals) is not r.expected for r in results):
        idle["zeros for the duals"] = lambda result: result.expected
    for name, answer in idle.items():
        for result in results:
            returned = result.problem._as_returned(answer(result), zeros(result.duals))
            try:
                result.problem._judge(returned, trial := Result(result.problem), tol)
            except RuntimeError:  # no verdict, and so no pass
                break
            if not trial.passed:
                break
        else:
            return name
    return None


def _diagnose(
    model: Any, results: list[Result], run: Callable[[Problem], Result], tol: float
) -> Any:
    known, failures = {r.problem: r for r in results}, [r for r in results if not r.passed]
    if not (package := _built_in(model)):
        if all(failure._is_only_inexact() for failure in failures) and (
            change := _search.explaining_change(results, tol, _search.PROPOSERS, failures)
        ):
            return change.diagnosis(len(results))
        return _mistakes.stopped_early(failures)

    def probe(problem: Problem) -> Result:
        return known[problem] if problem in known else known.setdefault(problem, run(problem))

    # The small probes count too, since on them even a slow solver shows where it is heading.
    found = package.diagnose(failures, probe, tol)
    return found or _mistakes.stopped_early([r for r in known.values() if not r.passed])


def _trial(runner: Runner, tol: float, problem: Problem) -> Result:
    """Run the solver on a problem, and return the result for its answer or its last iterate.

    A generator is stopped once its iterates have kept passing while their number grew fourfold.
    """
    history, last_failed = {}, 0
    for _, count, _, result in runner.judged(problem, tol):
        history[count] = result._excess()
        last_failed = last_failed if result.passed else count
        if count >= 4 * max(last_failed + 1, 4):
            break
    result.history = history if count else None
    return result


def _repeat(
    run: Callable[[Problem], Result], results: list[Result], repeats: int | None
) -> list[Result]:
    """Run passed problems again. Each failure takes its pass's place, and is also returned."""
    problems, unsteady = [result.problem for result in results], []
    again = (repeats - 1) * [*range(len(problems))] if repeats else []
    if repeats is None and all(results):
        generated = [k for k, problem in enumerate(problems) if problem._generated]
        again = (_CALLS * generated)[: max(0, _CALLS - len(problems))]
    for k in again:
        if results[k].passed:
            results[k] = run(problems[k])
            unsteady += [] if results[k].passed else [results[k]]
    return unsteady
