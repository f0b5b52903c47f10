"""The faults that show in how a solver runs, and not in which problem it has solved."""

import numpy as np

from dmlteach.checks._report import Diagnosis, Result


def stopped_early(failures: list[Result]) -> Diagnosis | None:
    """Diagnose "stopped-early" if, in every failure, a generator's error was still falling."""
    if not all(map(_is_still_falling, failures)):
        return None
    # Give no diagnosis if half or more of the errors level off. Noise can make a few seem to.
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
    # Compare the maxima of two windows, since a stochastic or a dual method's error jumps about.
    late = errors[counts > counts[-1] / 2].max()
    early = errors[(counts > counts[-1] / 32) & (counts <= max(counts[-1] / 8, 1))].max()
    has_settled = not errors[-3:].max() > 1.02 * errors[-3:].min()
    return bool(late < 0.7 * early and not has_settled)


def _is_levelling_off(result: Result) -> bool:
    """Whether the last errors have turned up, or fall ever more gently, on logarithmic scales."""
    counts, errors = np.log(np.maximum([*(result.history or {}).items()][-4:], 1e-9)).T
    rates = -np.diff(errors) / np.diff(counts)
    return bool(rates.max() < 0 or (rates.min() > 0 and rates[-1] < 0.6 * rates[0]))


def unrepeatable(failure: Result) -> Diagnosis:
    return Diagnosis(
        "unrepeatable",
        f"On {failure.problem.name!r} the solver both passed and failed, with the same input. Look "
        "for random numbers without a seed, memory that is never set, or state kept between calls.",
    )
