"""The changes to an answer, or to a model, that a usual bug amounts to.

Each function takes the results, the worst first, and yields one candidate after another.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from itertools import product, repeat
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import issparse

from dmlteach._support.validation import Floats
from dmlteach.checks._problem import Problem
from dmlteach.checks._report import Diagnosis, Result, flatten, parts

_EXPONENTS = np.linspace(-4, 4, 17)  # log10 of the factors of an input that are tried first
_SHARPNESS = 100  # a fitted factor must be this much better than its neighbours on that grid
_AXES = ("rows", "columns")
_ADVICE = {
    "answer-factor": "Look for a sign, a 2, or a change of units that is not undone.",
    "answer-transposed": "Look for a matrix that is stored by rows and read by columns.",
    "answer-inverted": "Return the matrix that is the model's variable.",
    "dual-sign": "In cvxpy, the dual of a <= b or a == b multiplies a - b in the Lagrangian of the "
    "minimisation.",
    "dual-factor": "A scaled method, such as ADMM, has to scale its dual back to return it.",
    "constraint-dropped": "Look for a projection or a row that is missing.",
    "input-negated": "Look for a sign, or for a maximum in place of a minimum.",
    "input-transposed": "Look for a missing transpose, or a matrix that is read by columns.",
    "input-factor": "Look at where that input is used: for a half, a step size, or a mean in place "
    "of a sum.",
    "row-skipped": "Check where the loop over the rows starts and ends.",
    "column-dropped": "Check where the loop over the columns starts and ends.",
}

Trial = tuple[Problem, Any, tuple[Floats, ...]]  # a problem, an answer to it, and duals or ()


class Change(NamedTuple):
    name: str
    claim: str
    trials: Iterator[Trial]
    """For each result in turn, what must pass if the claim is true. Each is made on demand."""
    key: tuple[Any, ...] = ()
    """What is changed and how, such as ("C", 0.5), so that a built-in check can rename it."""
    n_needed: int = 2
    """How many wrong answers the change must make right: one more if a constant was fitted."""

    def diagnosis(self, n_problems: int, name: str = "", advice: str = "") -> Diagnosis:
        where = f"all {n_problems} problems" if n_problems > 1 else "the one problem"
        text = f"{self.claim}. That holds on {where} tried. {advice or _ADVICE[self.name]}"
        return Diagnosis(name or self.name, text)


def of_answer(results: list[Result]) -> Iterator[Change]:
    def trials(places: list[int], undo: Callable[..., Any]) -> Iterator[Trial]:
        for r in results:
            mended = _applied(undo, parts(r.answer), places) if r._has_numbers() else [r.answer]
            yield r.problem, mended if isinstance(r.answer, tuple) else mended[0], ()

    pairs = [(parts(r.answer), parts(r.expected)) for r in results if r._has_numbers()]
    for places, what in _selections(len(pairs[0][0]), "answer", "variable"):
        if factor := _ratio(pairs, places):
            claim = f"Your {what} is {_rounded(factor):.4g} times the right one"
            divided = trials(places, functools.partial(np.multiply, 1 / factor))
            yield Change("answer-factor", claim, divided, n_needed=3)
        if all(_is_square(x) for ours, _ in pairs for k, x in enumerate(ours) if k in places):
            claim = f"Your {what} is the {{}} of the right one"
            yield Change(
                "answer-transposed", claim.format("transpose"), trials(places, np.transpose)
            )
            yield Change("answer-inverted", claim.format("inverse"), trials(places, np.linalg.inv))


def of_duals(results: list[Result]) -> Iterator[Change]:
    def divided(places: list[int], factors: Iterable[float]) -> Iterator[Trial]:
        for r, factor in zip(results, factors, strict=False):
            mended = _applied(functools.partial(np.multiply, 1 / factor), r.duals, places)
            yield r.problem, r.answer, mended

    pairs = [(result.duals, result.expected_duals) for result in results]
    for places, what in _selections(len(results[0].duals), "dual", "dual"):
        claim = f"Your {what} is right once it is negated"
        yield Change("dual-sign", claim, divided(places, repeat(-1)), ("dual", -1), n_needed=1)
        claim = f"Your {what} is the right one"
        for _, words, factors in _known_factors(results):
            yield Change("dual-factor", f"{claim} {words}", divided(places, factors))
        if ratio := _ratio(pairs, places):
            claim_of_ratio = f"{claim} times {_rounded(ratio):.4g}"
            yield Change("dual-factor", claim_of_ratio, divided(places, repeat(ratio)), n_needed=3)
        ratios = [_ratio([pair], places) or 1 for pair in pairs]
        if _is_telling(r.expected_duals for r in results if not r.passed):
            words = _as_varying([x for x, r in zip(ratios, results, strict=True) if not r.passed])
            yield Change("dual-factor", f"{claim} {words}", divided(places, ratios))


def of_model(results: list[Result]) -> Iterator[Change]:
    trials: Iterator[Trial]
    for part in results[0].problem._relaxations():
        trials = ((r.problem._relaxations()[part], r.answer, ()) for r in results)
        yield Change("constraint-dropped", f"Your answers are optimal without {part}", trials)
    shapes = _shapes(results)
    for name in shapes:
        negated = _times(results, name, f"-{name}", repeat(-1), -1)
        yield negated._replace(name="input-negated")
        if all(_is_square(_value(result, name)) for result in results):
            trials = (_with(r, {name: _value(r, name).T}) for r in results)
            yield Change("input-transposed", f"Your answers are optimal for {name}.T", trials)
    for name in _scalars(results):
        for key, words, factors in _known_factors(results):
            if key[0] != name:
                yield _times(results, name, f"{name} {words}", factors, key)
    for name in (name for name in shapes if len(shapes[name][0]) == 2):
        for axis, (end, word) in product((0, 1), [(0, "first"), (-1, "last")]):
            trials = (_with(r, {name: _blanked(_value(r, name), axis, end)}) for r in results)
            line = f"the {word} {_AXES[axis].removesuffix('s')} of {name}"
            diagnosis = ("row-skipped", "column-dropped")[axis]
            yield Change(diagnosis, f"Your answers are optimal without {line}", trials)


def fitted_scalars(results: list[Result]) -> Iterator[Change]:
    return _fitted(results, _scalars(results))


def fitted_arrays(results: list[Result]) -> Iterator[Change]:
    arrays = [name for name in _shapes(results) if name not in _scalars(results)]
    return _fitted(results, [n for n in arrays if _value(results[0], n).dtype.kind == "f"])


def varying_scalars(results: list[Result]) -> Iterator[Change]:
    """Yield each scalar input times a factor that is fitted to each failure, as a step size is."""
    failures = [result for result in _nonzero(results) if not result.passed]
    for name in _scalars(results) if _is_telling(result.answer for result in failures) else []:
        own = {}
        for result in failures:
            if not (factor := _best_factor(name, [result])):
                break
            own[result] = factor
        else:
            for_zeros = 10 ** _EXPONENTS[-1 if np.median([*own.values()]) > 1 else 0]
            factors = (own.get(result, 1 if result.passed else for_zeros) for result in results)
            yield _times(results, name, f"{name} {_as_varying([*own.values()])}", factors, None)


def _fitted(results: list[Result], names: list[str]) -> Iterator[Change]:
    """Yield each of these inputs times a constant, which is fitted to the two worst answers."""
    nonzero = _nonzero(results)
    for name in names if len(nonzero) > 2 else []:
        if factor := _best_factor(name, nonzero[:2]):
            shown = _rounded(factor)
            change = _times(results, name, f"{name} times {shown:.4g}", repeat(factor), shown)
            yield change._replace(n_needed=3)


def _nonzero(results: list[Result]) -> list[Result]:
    """Return the results with a nonzero answer. Zeros would fit a whole range of factors."""
    return [result for result in results if result._has_numbers() and flatten(result.answer).any()]


def _scalars(results: list[Result]) -> list[str]:
    return [name for name, shapes in _shapes(results).items() if not shapes[0]]


def _times(
    results: list[Result], name: str, words: str, factors: Iterable[float], key: Any
) -> Change:
    """Return the change that multiplies one input by a factor for each result."""
    pairs = zip(results, factors, strict=False)
    trials = (_with(result, {name: factor * _value(result, name)}) for result, factor in pairs)
    return Change("input-factor", f"Your answers are optimal for {words}", trials, (name, key))


def _with(result: Result, changed: dict[str, Any]) -> Trial:
    """Return a trial of the result's answer, on its problem with some inputs changed."""
    return result.problem._with("changed", result.problem._inputs() | changed), result.answer, ()


def _value(result: Result, name: str) -> Any:
    """Return an input if it is a number, or an array or list of numbers, and otherwise None."""
    value = result.problem._inputs().get(name)
    try:
        array = value if issparse(value) else np.asarray(value)
    except ValueError:  # a list whose rows differ in length
        return None
    return (array if array.ndim else value) if array.dtype.kind in "fi" else None


def _shapes(results: list[Result]) -> dict[str, list[tuple[int, ...]]]:
    """Return each numeric input's shape in each problem."""
    names = [name for name in results[0].problem._inputs() if _value(results[0], name) is not None]
    return {name: [np.shape(_value(result, name)) for result in results] for name in names}


def _known_factors(results: list[Result]) -> Iterator[tuple[Any, str, Iterator[float]]]:
    """Yield (key, words, factors) for each scalar input, each axis length, and their inverses."""
    for (name, shapes), power in product(_shapes(results).items(), (-1, 1)):
        verb = "times" if power > 0 else "divided by"
        if not shapes[0]:
            yield (
                (name, power),
                f"{verb} {name}",
                (float(_value(r, name)) ** power for r in results),
            )
        for axis, lines in enumerate(
            _AXES if len(shapes[0]) == 2 else ["entries"][: len(shapes[0])]
        ):
            factors = (float(shape[axis]) ** power for shape in shapes)
            yield (name, power, axis), f"{verb} the number of {lines} of {name}", factors


def _best_factor(name: str, results: list[Result]) -> float | None:
    """Return the factor of an input that brings cvxpy's answers nearest to these, if one does."""

    @functools.cache
    def distance(exponent: float) -> float:
        total = 0.0
        for result in results:
            try:
                problem, *_ = _with(result, {name: 10.0**exponent * _value(result, name)})
                ours, theirs = flatten(result.answer), flatten(problem._minimizer())
                total += np.sum((ours - theirs) ** 2) / np.sum(ours**2 + theirs**2)
            except Exception:  # no optimum, which is as bad as the farthest one
                total += 2
        return total

    best = int(np.argmin([distance(exponent) for exponent in _EXPONENTS]))
    if not 0 < best < len(_EXPONENTS) - 1:
        return None
    low, middle, high = _EXPONENTS[best - 1 : best + 2]
    if not distance(middle) < (rim := min(distance(low), distance(high))):
        return None
    found = minimize_scalar(distance, (low, middle, high), options={"xtol": 1e-5, "maxiter": 20})
    return float(10**found.x) if _SHARPNESS * found.fun < rim else None


def _ratio(pairs: list[tuple[Any, Any]], places: list[int]) -> float:
    """Return the median multiple that these parts are of cvxpy's, or 0 if there is none."""
    ratios = []
    for pair in (pair for pair in pairs if max(places) < len(pair[0])):
        ours, theirs = (flatten(tuple(side[k] for k in places)) for side in pair)
        if ours.any() and theirs.any():
            ratios.append(ours @ theirs / (theirs @ theirs))
    # Use only the first half, the worst answers. In the others, cvxpy's may be mere noise around 0.
    return float(np.median(ratios[: len(ratios) // 2 + 1])) if ratios else 0.0


def _rounded(factor: float) -> float:
    """Return the factor as it is reported: with the fewest digits that keep it to 0.1%."""
    roundings = (float(f"{factor:.{digits}g}") for digits in (1, 2, 3))
    return next((r for r in roundings if abs(r - factor) <= 1e-3 * abs(r)), factor)


def _is_telling(answers: Iterable[Any]) -> bool:
    """Whether at least three answers each have three entries above a tenth of their largest.

    With less, a factor fitted to each answer is no evidence: some factor fits any single number.
    """
    sizes = (np.abs(flatten(answer)) for answer in answers)
    return sum(np.sum(size > size.max() / 10) >= 3 for size in sizes) >= 3


def _as_varying(factors: list[float]) -> str:
    low, high = min(factors), max(factors)
    return f"times a factor that varies with the problem, from {low:.2g} to {high:.2g}"


def _selections(n: int, whole: str, part: str) -> Iterator[tuple[list[int], str]]:
    """Yield the places of all n parts of an answer, and then of each alone, with a name."""
    yield [*range(n)], whole
    yield from (([k], f"{part} number {k} (counting from 0)") for k in range(n) if n > 1)


def _applied(function: Callable[[Floats], Floats], values: Any, places: list[int]) -> Any:
    return tuple(function(x) if k in places else x for k, x in enumerate(values))


def _blanked(value: Any, axis: int, end: int) -> Any:
    """Return a copy whose first or last row or column is 0."""
    array = np.array(value.toarray() if issparse(value) else value)
    np.moveaxis(array, axis, 0)[end] = 0
    return type(value)(array) if issparse(value) else array


def _is_square(value: Any) -> bool:
    return np.ndim(value) == 2 and np.shape(value)[0] == np.shape(value)[1]
