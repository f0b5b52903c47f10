"""Name a bug in a solver of any model: find the change that makes every answer right.

`_changes` proposes changes to the answers and to the model. Here they are put to the test.
"""

from collections.abc import Callable, Iterator

import numpy as np

from dmlteach.checks import _changes
from dmlteach.checks._changes import Change, Trial
from dmlteach.checks._report import Result, zeros
from dmlteach.checks._shrink import cpu_clock

_GAIN = 10  # a change mends an answer if it cuts the misfit by this factor,
_NOISE = 0.1  # and if that misfit was above this share of what is allowed
_MAX_SECONDS = 30  # of CPU time, after which no further change is tried

Proposer = Callable[[list[Result]], Iterator[Change]]
PROPOSERS: list[Proposer] = [
    _changes.of_answer,
    _changes.of_model,
    _changes.fitted_scalars,
    _changes.fitted_arrays,
    _changes.varying_scalars,
]


def explaining_change(
    results: list[Result], tol: float, proposers: list[Proposer], failures: list[Result]
) -> Change | None:
    """Return the first change that these results bear out.

    If only the duals are wrong in the ``failures``, only changes to the duals are tried.
    """
    numeric = [result for result in results if result._has_numbers()]
    if not numeric or any(r.answer is None for r in results):
        return None
    if of_duals := all(failure._is_wrong_only_in_duals() for failure in failures):
        results, proposers = numeric, [_changes.of_duals]  # only numeric answers have duals
        if not all(result.duals for result in results):
            return None
    deadline = cpu_clock() + _MAX_SECONDS
    before = {r: _misfit((r.problem, r.answer, r.duals if of_duals else ()), tol) for r in results}
    # Put the worst answers first, since they refute a wrong change soonest.
    results = sorted(results, key=lambda result: -before[result])
    for change in (change for propose in proposers for change in propose(results)):
        if len(results) >= change.n_needed and _is_borne_out(change, results, before, tol):
            return change
        if cpu_clock() > deadline:
            break
    return None


def _is_borne_out(
    change: Change, results: list[Result], before: dict[Result, float], tol: float
) -> bool:
    """Whether every answer fits, those that had passed too, and enough of them are mended."""
    n_mended, most = 0, min(1, max(before.values()) / _GAIN)
    for result in results:
        try:
            problem, answer, duals = next(change.trials)
            if is_changed := problem is not result.problem:
                problem._verify(tol)
        except Exception:  # the model, or cvxpy, cannot take the changed inputs
            return False
        if not (after := _misfit((problem, answer, duals), tol)) <= most:
            return False
        margin = max(_GAIN * after, _NOISE)
        if n_mended < change.n_needed and before[result] > margin and result._has_numbers():
            # A changed model is no evidence if cvxpy's answer fits it too, or if zeros do.
            others = [result.expected, zeros(answer)] if is_changed else []
            n_mended += all(_misfit((problem, other, ()), tol) > margin for other in others)
    return n_mended >= change.n_needed


def _misfit(trial: Trial, tol: float) -> float:
    problem, answer, duals = trial
    try:
        return problem._misfit(answer, duals, tol)
    except RuntimeError:  # no verdict, and so no evidence
        return np.inf
