"""What a check hands back, and how it reads. Plain ASCII, so that any terminal can print it."""

import copy
import html
import re
import textwrap
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from dmlteach._support.validation import Floats

_WIDTH = 92
_LARGEST_ARRAY_SHOWN = 16
GIVEN = "given as scale"  # the source of a length
_LEAST_ERROR_DRAWN = 0.1  # as a share of the limit: cvxpy's optimum may be no more accurate
_DUAL_MEASURES = {"dual", "gap", "alpha_infeasibility"}


class Diagnosis(NamedTuple):
    name: str
    explanation: str


@dataclass(eq=False, repr=False)
class Result:
    """The verdict on one problem, with all that is needed to debug it.

    Attributes
    ----------
    problem : object
        The problem, with its ``name``: a `TPDMLProblem` or an `MCMLProblem` in their checks. In a
        gradient check, it has the point as ``problem.x``.
    answer : ndarray, tuple of ndarray, or None
        What the solver returned for the variables, its claim "infeasible" or "unbounded", or the
        gradient. None if nothing usable came back.
    alpha : ndarray or None
        The dual variables, if a TPDML solver returned them.
    duals, expected_duals : tuple of ndarray
        The duals that the solver returned, in the model's order, and cvxpy's. Empty without any.
    expected : ndarray, tuple of ndarray, or None
        cvxpy's verified answer, or the finite differences.
    optimum : float or None
        The objective at cvxpy's answer.
    scale : float, list or None
        The length L with which `check_solver` set the tolerances: the ``scale`` that was given, or
        the least of the problem's own lengths. None in the other checks.
    measures, limits : dict of str to float
        What was measured, and the most that each measure may be.
    faults : list of str
        A sentence for each reason to fail.
    error : BaseException or None
        What the solver raised. ``raise result.error`` shows the traceback.
    warnings : list of Warning
        The solver's warnings. They do not change the verdict.
    history : dict of int to float, or None
        For a generator, the error after so many iterates, as a multiple of what is allowed.
    """

    problem: Any
    answer: Any = None
    alpha: Floats | None = None
    expected: Any = None
    optimum: float | None = None
    measures: dict[str, float] = field(default_factory=dict)
    limits: dict[str, float] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    error: BaseException | None = None
    warnings: list[Warning] = field(default_factory=list)
    history: dict[int, float] | None = None
    duals: tuple[Floats, ...] = ()
    expected_duals: tuple[Floats, ...] = ()
    scale: Any = None
    _scale_source: str = ""

    @property
    def inputs(self) -> dict[str, Any]:
        """A fresh copy of what the solver was given, by name."""
        return copy.deepcopy(self.problem._inputs())

    @property
    def passed(self) -> bool:
        """Whether no fault was found."""
        return not self.faults

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        inputs = [_show(name, x, _digits_to_vary(x)) for name, x in self.problem._inputs().items()]
        heading = _wrap(f"{self.problem.name}. {self.problem.note}")
        return "\n".join([heading, *inputs, *self._findings()])

    def _findings(self) -> list[str]:
        """Return the parts of the answer that are wrong, beside cvxpy's, and then the faults."""
        lines = []
        if not self._is_wrong_only_in_duals():
            lines += _side_by_side(("returned", self.answer), ("expected", self.expected))
        if self.duals and self._exceeded() & _DUAL_MEASURES:
            ours, theirs = (z[0] if len(z) == 1 else z for z in (self.duals, self.expected_duals))
            lines += _side_by_side(("dual", ours), ("cvxpy's", theirs))
        remarks = [*(self.faults or ["passed"]), *(f"it warned: {w}" for w in self.warnings[:1])]
        if self._is_wrong_only_in_duals() and self.alpha is None:
            remarks += ["the variables themselves are right"]
        if self.scale is not None and self._has_numbers():
            remarks += [f"L = {_as_length(self.scale)}, {self._scale_source}"]
        return lines + [_wrap(f"- {remark}", "  ", "    ") for remark in remarks]

    def _is_wrong_only_in_duals(self) -> bool:
        return bool(self._exceeded()) and self._exceeded() <= _DUAL_MEASURES

    def _is_only_inexact(self) -> bool:
        """Whether each fault is a measure above its limit, and none is in how the solver ran."""
        return len(self.faults) == len(self._exceeded())

    def _has_numbers(self) -> bool:
        return not any(x is None or isinstance(x, str) for x in (self.answer, self.expected))

    def _exceeded(self) -> set[str]:
        return {name for name, value in self.measures.items() if not value <= self.limits[name]}

    def _excess(self, *names: str) -> float:
        """Return the worst of these measures, or of all, as a multiple of its limit."""
        ratios = [v / self.limits[k] for k, v in self.measures.items() if k in (names or [k])]
        return float(np.nan_to_num(np.max(ratios or np.inf), nan=np.inf, posinf=np.inf))

    def _record(self, measure: str, value: float, limit: float, fault: str) -> None:
        """Record a measure. Above its limit, or NaN, it is a fault."""
        self.measures[measure], self.limits[measure] = float(value), float(limit)
        if not value <= limit:
            self.faults.append(fault)

    def _require(self, measure: str, value: float, limit: float, fault: str) -> None:
        """`_record`, with the value in place of ``{}`` in the fault, and the limit after it."""
        digits = next((n for n in range(3, 17) if f"{value:.{n}g}" != f"{limit:.{n}g}"), 17)
        fault = f"{fault.replace('{}', f'{value:.{digits}g}')} (limit {limit:.{digits}g})"
        self._record(measure, value, limit, fault)


class Report:
    """The outcome of a check. Print it, or leave it as the last line of a notebook's cell.

    A report is true when it has passed, so ``assert report`` does what it seems to.

    Attributes
    ----------
    results : list of Result
        One for each problem, in the order in which they ran.
    diagnosis : str or None
        The name of the mistake that the evidence points to, such as ``"squared-hinge"``.
    explanation : str
        That evidence, and what to change. Empty without a diagnosis.
    smallest_failure : Result or None
        The first failure, shrunk to the smallest and roundest input found that fails in the same
        way. None if nothing was shrunk.
    blind_to : str or None
        After a pass, an answer that does no work and would have passed too, such as "zeros". These
        problems then say little of the solver.
    passing_scale : float or None
        If the answers fail only because no ``scale`` was given, the least power of ten that would
        pass them.
    """

    smallest_failure: Result | None = None
    blind_to: str | None = None
    passing_scale: float | None = None

    def __init__(
        self, subject: str, tol: float, results: list[Result], diagnosis: Diagnosis | None
    ) -> None:
        self._subject, self._tol, self.results = subject, tol, results
        self.diagnosis: str | None = diagnosis.name if diagnosis else None
        self.explanation = diagnosis.explanation if diagnosis else ""

    @property
    def passed(self) -> bool:
        """Whether every problem passed."""
        return not self.failures

    @property
    def failures(self) -> list[Result]:
        """The results that did not pass."""
        return [result for result in self.results if not result.passed]

    @property
    def first_failure(self) -> Result | None:
        """The first result that did not pass. The built-in problems start with the smallest."""
        return next(iter(self.failures), None)

    def raise_if_failed(self) -> None:
        """Raise an AssertionError that holds the whole report, unless every problem passed."""
        __tracebackhide__ = True  # pytest then points at the caller's line
        if self.failures:
            raise AssertionError(str(self)) from self.failures[0].error

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each problem: verdict, measures and faults."""
        import pandas as pd

        return pd.DataFrame(
            {"problem": r.problem.name, "size": r.problem._size(), "passed": r.passed}
            | {"optimum": r.optimum, **r.measures, "faults": "; ".join(r.faults)}
            for r in self.results
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw a generator's error against its iterates, a line for each problem; return the axes.

        A line that levels off above the limit is heading for a wrong answer. One that is still
        falling belongs to a solver that may only be slow.
        """
        from dmlteach.plots import COLORS, panels

        if not any(result.history for result in self.results):
            raise ValueError(
                "There is nothing to draw, since the solver yielded no iterates. Write it as a "
                "generator, which yields its answer after each iteration."
            )
        ax, lines = ax or panels(), {}
        styles = {"passed": (COLORS[0], "--"), "failed": (COLORS[1], "-")}
        for result in sorted(filter(lambda r: r.history, self.results), key=lambda r: not r.passed):
            counts, errors = np.array([*(result.history or {}).items()]).T
            color, dashes = styles[verdict := "passed" if result.passed else "failed"]
            errors = errors.clip(_LEAST_ERROR_DRAWN)
            (lines[verdict],) = ax.loglog(counts, errors, dashes, color=color, lw=1, alpha=0.7)
        lines["limit"] = ax.axhline(1, color="black", linestyle=":")
        ax.set(xlabel="iterates", ylabel="error, as a multiple of what is allowed")
        ax.legend(lines.values(), lines)
        return ax

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        rows = self._rows()
        widths = [max((len(row[column]) for row in rows), default=0) for column in range(3)]
        table = ["  " + "  ".join(map(str.ljust, row, [*widths, 0])).rstrip() for row in rows]
        blocks = [self._headline(), "\n".join(table)]
        blocks += [_wrap(f"{title}: {text}") for title, text in self._remarks()]
        return "\n\n".join(filter(None, [*blocks, self._details()]))

    def _repr_html_(self) -> str:
        color = "#009E73" if self.passed else "#D55E00"
        rows = "".join(
            "<tr>" + "".join(_cell(text, bold=text == "FAILED") for text in row) + "</tr>"
            for row in self._rows()
        )
        blocks = [f"<p><b>{html.escape(self._headline())}</b></p>"]
        blocks += [f"<table>{rows}</table>"] if rows else []
        blocks += [f"<p><b>{title}:</b> {html.escape(text)}</p>" for title, text in self._remarks()]
        if details := html.escape(self._details()):
            blocks += [f'<pre style="font-family: monospace">{details}</pre>']
        style = f"border-left: 4px solid {color}; padding-left: 1em"
        return f'<div style="{style}">{"".join(blocks)}</div>'

    def _headline(self) -> str:
        verdict, total = "PASSED" if self.passed else "FAILED", len(self.results)
        count = f" {len(self.failures) or total} of {total} problems" if total > 1 else ""
        return f"{self._subject}: {verdict}{count} (tol = {self._tol:g})"

    def _rows(self) -> list[tuple[str, str, str, str]]:
        generated = [result for result in self.results if result.problem._generated]
        folded = {"FAILED": [r for r in generated if not r][3:], "ok": [r for r in generated if r]}
        # A pass shows no error: its digits are rounding noise, which differs between machines.
        return [
            ("ok" if r else "FAILED", r.problem.name + (" [stress]" if r.problem.stress else ""))
            + (r.problem._size(), "" if r else _in_brief(r.faults[0]))
            for r in self.results
            if len(self.results) > 1 and r not in folded["ok" if r else "FAILED"]
        ] + [
            (verdict, f"{len(results)} {'' if verdict == 'ok' else 'more '}generated", "", "")
            for verdict, results in folded.items()
            if results
        ]

    def _remarks(self) -> list[tuple[str, str]]:
        remarks = [(f"Diagnosis ({self.diagnosis})", self.explanation)] if self.diagnosis else []
        if any(result.problem.stress for result in self.failures):
            remarks += [("Stress problems", "a solver that is right but simple may fail these.")]
        if self._may_be_slow():
            advice = (
                "most problems pass, so an iterative solver may only have stopped too soon. Let it "
                "yield each iterate: the check then tells slow from wrong."
            )
            remarks += [("Slow or wrong", advice)]
        if self.passing_scale:
            most = max(np.abs(flatten(r.answer) - flatten(r.expected)).max() for r in self.failures)
            advice = (
                f"these answers would pass with scale={self.passing_scale:g}. They differ from "
                f"cvxpy's by up to {most:.2g} in an entry. That scale would hide any bug that does "
                "as little, so first let an iterative solver run longer."
            )
            remarks += [("Scale", advice)]
        if lengths := self._lengths():
            remarks += [("Length", lengths)]
        if self.blind_to:
            blind = f"these problems cannot tell the solver from one that returns {self.blind_to}."
            remarks += [("Blind spot", f"{blind} Add problems on which that is wrong.")]
        if self.passed and len(self.results) == 1:
            problem = self.results[0].problem
            remarks += [("Checked", f"{problem.name}. {problem.note}".strip())]
        return remarks

    def _may_be_slow(self) -> bool:
        failures = self.failures
        is_plain = all(r._has_numbers() and r.measures and r.history is None for r in failures)
        is_plain &= all(result._is_only_inexact() for result in failures)
        return is_plain and not self.diagnosis and 0 < 2 * len(failures) < len(self.results)

    def _lengths(self) -> str:
        if not (judged := [result for result in self.results if result.scale is not None]):
            return ""
        if judged[0]._scale_source == GIVEN or len(judged) == 1:
            return f"L = {_as_length(judged[0].scale)}, {judged[0]._scale_source}."
        ends = dict.fromkeys(_as_length(end(r.scale for r in judged)) for end in (min, max))
        return f"L = {' to '.join(ends)}, the least of each problem's own lengths."

    def _details(self) -> str:
        lines = [f"report.first_failure:\n{self.failures[0]}"] if self.failures else []
        if (smallest := self.smallest_failure) is not None:
            lines += ["\nreport.smallest_failure, ready to paste:"]
            lines += [_as_code(name, value) for name, value in smallest.problem._inputs().items()]
            if smallest is not self.failures[0]:
                lines += [textwrap.indent("\n".join(smallest._findings()), "#")]
        return "\n".join(lines)


def parts(answer: Any) -> tuple[Floats, ...]:
    """Return the arrays of an answer, which is an array or a tuple of them."""
    return answer if isinstance(answer, tuple) else (answer,)


def flatten(answer: Any) -> Floats:
    return np.concatenate(parts(answer), axis=None)


def zeros(answer: Any) -> Any:
    """Return an answer of the same form that holds only zeros."""
    return tuple(map(zeros, answer)) if isinstance(answer, tuple) else np.zeros(np.shape(answer))


def _side_by_side(ours: tuple[str, Any], theirs: tuple[str, Any]) -> list[str]:
    """Show a named part of an answer above cvxpy's. Of a large array, show where they differ."""
    (name, a), (other_name, b) = ours, theirs
    if isinstance(a, tuple) and isinstance(b, tuple):
        pairs = (((f"{name}[{k}]", a[k]), (f"{other_name}[{k}]", b[k])) for k in range(len(a)))
        return [line for pair in pairs for line in _side_by_side(*pair)]
    if not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray)):
        return [_show(label, value) for label, value in (ours, theirs) if value is not None]
    miss = np.abs(a - b).max() / (np.abs(b).max() or 1)
    digits = max(4, 2 - int(np.log10(miss))) if miss > 1e-7 else 4  # to show a near miss
    lines = [_show(name, a, digits), _show(other_name, b, digits)]
    if a.size > _LARGEST_ARRAY_SHOWN:
        at = tuple(map(int, np.unravel_index(np.abs(a - b).argmax(), a.shape)))
        for k, (label, x) in enumerate((ours, theirs)):
            lines[k] += f", with {_denoised(label, x)[at]:.{digits}g} at {list(at)}"
        lines[0] += ", where it differs most"
    return lines


def _digits_to_vary(value: Any) -> int:
    """Return 4, or more for an array that lies so far from 0 that its entries would look alike."""
    is_float = isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size
    spread = np.ptp(value) if is_float and np.isfinite(value).all() else 0
    return max(4, 3 + int(np.log10(np.abs(value).max() / spread))) if spread else 4


def _as_length(scale: Any) -> str:
    if isinstance(scale, int | float):
        return f"{float(f'{scale:.2g}'):g}"
    return " ".join(repr(scale).split())


def _as_code(name: str, value: Any) -> str:
    if issparse(value) and np.prod(value.shape) <= 20 * _LARGEST_ARRAY_SHOWN:
        if value.nnz > np.count_nonzero(value.toarray()):  # repeats or stored zeros may matter
            return f"{name} = report.smallest_failure.inputs[{name!r}]  # as it is stored"
        code = _as_code(name, value.toarray()).partition(" = ")[2]
        return f"{name} = scipy.sparse.{type(value).__name__}({code})"
    if not (isinstance(value, np.ndarray) or issparse(value)):
        return f"{name} = {value!r}"
    if np.prod(value.shape) > 20 * _LARGEST_ARRAY_SHOWN:
        return f"{name} = report.smallest_failure.inputs[{name!r}]  # of shape {value.shape}"
    prefix, formatter = f"{name} = np.array(", {"all": _as_literal}
    return f"{prefix}{_as_text(value, prefix, formatter)})"


def _as_literal(entry: Any) -> str:
    return re.sub("^(-?)(inf|nan)$", r"\1np.\2", repr(np.asarray(entry).item()))


def _as_text(array: Any, prefix: str, formatter: Any) -> str:
    return np.array2string(array, _WIDTH, separator=", ", prefix=prefix, formatter=formatter)


def _in_brief(fault: str) -> str:
    return textwrap.shorten(
        re.split(r": | in entry| \((?:limit|in|allowed)", fault)[0], 60, placeholder=" ..."
    )


def _cell(text: str, bold: bool) -> str:
    style = "text-align: left; font-weight: bold" if bold else "text-align: left"
    return f'<td style="{style}">{html.escape(text)}</td>'


def _wrap(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def _show(name: str, value: Any, digits: int = 4) -> str:
    if isinstance(value, tuple) and all(isinstance(part, np.ndarray) for part in value):
        return "\n".join(_show(f"{name}[{k}]", part, digits) for k, part in enumerate(value))
    prefix = f"  {name:>8} = "
    if issparse(value):
        return f"{prefix}a sparse matrix of shape {value.shape}"
    array = np.asarray(value)
    if array.size > _LARGEST_ARRAY_SHOWN:
        return f"{prefix}an array of shape {array.shape}"
    if array.dtype.kind != "f":
        return f"{prefix}{array.tolist()}"
    array = _denoised(name, array)
    text = _as_text(array, prefix, {"float_kind": lambda number: f"{number:.{digits}g}"})
    return prefix + (text.replace("\n" + " " * len(prefix), "") if array.size <= 8 else text)


def _denoised(name: str, array: Floats) -> Floats:
    """Show as 0 what is only the noise of cvxpy, of the solver, or of rounding."""
    shares = {"expected": 1e-6, "cvxpy's": 1e-6, "returned": 1e-8, "dual": 1e-8}
    largest = min(np.abs(array[np.abs(array) < 1e19]).max(initial=0), 1e3)
    noise = shares.get(name.partition("[")[0], 1e-15) * largest
    return np.where(np.abs(array) <= noise, 0.0, array)
