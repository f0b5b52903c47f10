"""The mistakes that can be named whatever the problem."""

import numpy as np

from dmlteach.checks._report import Diagnosis, Result, flatten


def answer_factor(results: list[Result]) -> Diagnosis | None:
    """Name a solver whose every answer is one and the same multiple of cvxpy's."""
    if not all(result._has_numbers() for result in results):
        return None
    pairs = [(flatten(result.answer), flatten(result.expected)) for result in results]
    pairs = [(ours, theirs) for ours, theirs in pairs if np.abs(theirs).max() > 1e-6]
    if len(pairs) < 3:
        return None
    factor = float(np.median([ours @ theirs / (theirs @ theirs) for ours, theirs in pairs]))
    fit = min(0.02 * abs(factor), abs(factor - 1) / 10)
    if any(np.linalg.norm(a - factor * b) >= fit * np.linalg.norm(b) for a, b in pairs):
        return None
    return Diagnosis(
        "answer-factor",
        f"On all {len(pairs)} problems that test for this mistake, the answer is {factor:.4g} "
        "times the right one. Look for a sign, a 2, or a change of units that is not undone.",
    )


def stopped_early(failures: list[Result]) -> Diagnosis | None:
    """Name a generator whose error was still falling at its last iterate, wherever it failed."""
    if not all(map(_is_still_falling, failures)):
        return None
    # Noise can make any one error seem to level off, but not most of them.
    if 2 * sum(map(_is_levelling_off, failures)) >= len(failures):
        return None
    return Diagnosis(
        "stopped-early",
        "Wherever the solver fails, its error was still falling at the last iterate, so it may "
        "only be slow. Let it run longer (the check draws max_iter iterates), or raise tol.",
    )


def _is_still_falling(result: Result) -> bool:
    if not result.history or len(result.history) < 4 or result.answer is None:
        return False
    counts, errors = np.array(list(result.history.items())).T
    # The worst of a stretch, since the error of a stochastic or a dual method jumps about.
    late = errors[counts > counts[-1] / 2].max()
    early = errors[(counts > counts[-1] / 32) & (counts <= max(counts[-1] / 8, 1))].max()
    has_settled = not errors[-3:].max() > 1.02 * errors[-3:].min()
    return bool(late < 0.7 * early and not has_settled)


def _is_levelling_off(result: Result) -> bool:
    """Whether the last errors have turned up, or fall ever more gently, on logarithmic scales."""
    counts, errors = np.log(np.maximum([*(result.history or {}).items()][-4:], 1e-9)).T
    rates = -np.diff(errors) / np.diff(counts)
    return bool(rates.max() < 0 or (rates.min() > 0 and rates[-1] < 0.6 * rates[0]))


def dual_sign(failures: list[Result]) -> Diagnosis | None:
    if not all(len(r.faults) == 1 and "flipped sign" in r.faults[0] for r in failures):
        return None
    return Diagnosis(
        "dual-sign",
        "Wherever the solver fails, its duals are right once negated. In cvxpy, the dual of a <= b "
        "or a == b multiplies a - b in the Lagrangian of the minimisation.",
    )


def unrepeatable(failure: Result) -> Diagnosis:
    return Diagnosis(
        "unrepeatable",
        f"On {failure.problem.name!r} the solver both passed and failed, with the same input. Look "
        "for random numbers without a seed, memory that is never set, or state kept between calls.",
    )
