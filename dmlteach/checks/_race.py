"""Race solvers: error against time, and a performance profile."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dmlteach._support.validation import check_choice, check_count
from dmlteach.checks._calling import check_arguments
from dmlteach.checks._check import Solver, verified_problems
from dmlteach.checks._running import GROWTH, Runner

_COLUMNS = ["problem", "solver", "repeat", "iterations", "seconds", "error", "fault"]


@dataclass(repr=False, eq=False)
class Race:
    """What `race` measured. A ``cost`` is "seconds", or "iterations" for generators.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each answer, or for some of the iterates: its problem, solver and repeat, the
        iterations and seconds spent until then, its error, and the fault if there was no answer.
    tol : float
        The error at which a problem counts as solved.
    """

    table: Any
    tol: float

    def costs(self, cost: str = "seconds") -> Any:
        """Return the median cost to reach ``tol``, by problem (row) and solver; inf if never."""
        check_choice("cost", cost, ("seconds", "iterations"))
        table = self.table.dropna(subset=cost)  # only generators have iterations
        spent = table[cost].astype(float).where(table["error"] <= self.tol, np.inf)
        runs = spent.groupby([table[name] for name in _COLUMNS[:3]], sort=False).min()
        medians = runs.groupby(level=[0, 1]).median().unstack()
        return medians.loc[table["problem"].unique(), table["solver"].unique()]

    def plot_errors(self, problems: list[str] | None = None, cost: str = "seconds") -> Any:
        """Plot error against cost, a panel for each of these problems or all; return the axes."""
        import matplotlib.pyplot as plt

        costs, table = self.costs(cost).loc[problems or slice(None)], self.table.dropna(subset=cost)
        n_rows, n_columns = (len(costs) + 2) // 3, min(len(costs), 3)
        size = 3.3 * max(n_columns, 2), 0.6 + 3 * n_rows
        figure = plt.figure(figsize=size, layout="constrained")
        for k, problem in enumerate(costs.index):
            ax = figure.add_subplot(n_rows, n_columns, k + 1)
            runs = table[table["problem"] == problem].groupby(["solver", "repeat"], sort=False)
            for (solver, _), run in runs:
                errors = run["error"].clip(self.tol / 10)  # cvxpy's optimum is known no better
                ax.loglog(run[cost], errors, markevery=[-1], **_style(costs, solver))
            ax.axhline(self.tol, color="black", linestyle=":", linewidth=1)
            ax.set(xlabel=cost, ylabel="error", title=problem)
        lines = {str(line.get_label()): line for line in ax.lines[:-1]}
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=min(len(lines), 5))
        return figure.axes

    def plot_profile(self, cost: str = "seconds", ax: Any = None) -> Any:
        """Plot Dolan and Moré's performance profile, and return the axes.

        A curve is the share of the problems that a solver solves within a factor of the best cost.
        """
        from dmlteach.plots import panels

        costs, ax = self.costs(cost), ax or panels()
        ratios = costs.div(costs.min(axis=1), axis=0).replace(np.inf, np.nan)
        factors = np.unique([1, *ratios.stack().dropna()])
        factors = np.append(factors, 2 * factors[-1])
        for solver in ratios:
            shares = [(ratios[solver] <= factor).mean() for factor in factors]
            ax.step(factors, shares, where="post", markevery=[0], **_style(costs, solver))
        ax.set(xscale="log", xlabel=f"{cost}, as a multiple of the best", ylim=(-0.03, 1.03))
        ax.set_ylabel(f"share of problems solved to {self.tol:g}")
        ax.legend()
        return ax

    def __repr__(self) -> str:
        return f"Median seconds to an error of {self.tol:g}:\n{self.costs()}"


def race(
    solvers: Mapping[str, Solver],
    model: Any,
    problems: Any = None,
    *,
    tol: float = 1e-6,
    scale: Any = None,
    repeats: int = 3,
    time_limit: float | None = None,
    max_iter: int = 20_000,
    random_state: Any = 0,
) -> Race:
    """Time several solvers on several problems, against cvxpy's verified optima.

    The error of an answer is the least ``tol`` at which `check_solver` would pass its objective,
    its feasibility, and any duals that your model asks for. A generator is judged at every iterate,
    is stopped at the first within ``tol``, and gives a curve; any other solver gives one point.

    Each solver first runs once untimed, and the clock stands while it is judged.

    Parameters
    ----------
    solvers : dict of str to callable
        The solvers, by name.
    model, problems, tol, scale, time_limit, max_iter, random_state
        As for `check_solver`.
    repeats : int
        How often each solver runs each problem.

    Returns
    -------
    Race
    """
    import pandas as pd

    if not isinstance(solvers, Mapping) or not solvers:
        raise TypeError("solvers must be a dict of names and solvers, such as {'mine': mine}.")
    check_arguments(tol, **{f"solvers[{name!r}]": solver for name, solver in solvers.items()})
    check_count("repeats", repeats)
    chosen, rows = verified_problems(model, problems, tol, scale, random_state), list[Any]()
    if len({problem.name for problem in chosen}) < len(chosen):
        raise ValueError("Two problems have the same name, so their times would be mixed up.")
    for name, solver in solvers.items():
        with Runner(solver, time_limit, max_iter) as runner:
            # Repeat -1 is a warm-up that the table leaves out, for imports, compilation and caches.
            for problem, repeat in [(chosen[0], -1), *itertools.product(chosen, range(repeats))]:
                last_kept, is_kept = 0, True
                for _, count, seconds, result in runner.judged(problem, tol, growth=1):
                    error = tol * result._excess("objective", "infeasibility", "asymmetry", "dual")
                    fault = "; ".join(result.faults) if result.answer is None else ""
                    if count > 1 and not is_kept:
                        rows.pop()  # the table thins out the iterates, but always has the last
                    is_kept = count >= GROWTH * last_kept
                    last_kept = count if is_kept else last_kept
                    rows.append(
                        (problem.name, name, repeat, count or np.nan, seconds, error, fault)
                    )
                    if error <= tol:
                        break
    return Race(pd.DataFrame([row for row in rows if row[2] >= 0], columns=_COLUMNS), tol)


def _style(costs: Any, solver: str) -> dict[str, Any]:
    from dmlteach.plots import COLORS, MARKERS

    k = costs.columns.get_loc(solver)
    return {"label": solver, "color": COLORS[k % len(COLORS)], "marker": MARKERS[k % len(MARKERS)]}
