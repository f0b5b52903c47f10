"""Ask Clarabel, and work out from its raw answer how far from the optimum that can be."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from dmlteach._support.threads import interruptibly

# On exponential cones Clarabel sometimes stalls. Shorter steps or fewer digits get it through.
SETTINGS = ((0.9, 1e-8), (0.9, 1e-10), (0.7, 1e-7), (0.5, 1e-8), (0.8, 1e-6), (0.5, 1e-5))


def solutions(problem: Any, settings: Any = SETTINGS) -> Iterator[float]:
    """Solve a cvxpy problem at each setting, and where the status is "optimal" bound its error.

    The bound is the duality gap of the conic form, plus what its two residuals could be worth.
    """
    import cvxpy as cp

    data, chain, inverse = problem.get_problem_data(cp.CLARABEL, solver_opts={})
    for step, accuracy in settings:
        options = dict.fromkeys(("tol_feas", "tol_gap_abs", "tol_gap_rel"), accuracy)
        options["max_step_fraction"] = step
        raw = interruptibly(partial(chain.solve_via_data, problem, data, solver_opts=options))
        with warnings.catch_warnings(action="ignore"), suppress(cp.SolverError):
            problem.unpack_results(raw, chain, inverse)
        if str(raw.status) == "Solved":
            x, s, z = map(np.asarray, (raw.x, raw.s, raw.z))
            slope = data["c"] + (data["P"] @ x if "P" in data else 0)
            primal, dual = data["A"] @ x + s - data["b"], slope + data["A"].T @ z
            yield float(abs(slope @ x + data["b"] @ z) + abs(primal) @ abs(z) + abs(dual) @ abs(x))
