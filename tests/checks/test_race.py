"""The race, on a clock that only the solvers and the judge can move."""

from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

from dmlteach import checks
from dmlteach.checks import _running

PROBLEMS = [checks.TPDMLProblem(name, [[1.0]], C) for name, C in {"a": 2, "b": 3}.items()]


@pytest.fixture
def result(monkeypatch):
    now, calls, judge = [0.0], [], checks.TPDMLProblem._judge

    def slow_judge(*arguments):
        now[0] += 1000
        judge(*arguments)

    def halving(Z, C):  # a second for each step; the error is about (C - 1) 2^(1 - k)
        for k in range(1, 100):
            now[0] += 1
            yield [1 - 2.0**-k]

    def compiles(Z, C):
        now[0] += 4 if calls else 500
        calls.append(C)
        return [1.0] if C == 2 else 1 / 0

    monkeypatch.setattr(_running, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    monkeypatch.setattr(checks.TPDMLProblem, "_judge", slow_judge)
    solvers = {"halving": halving, "compiles": compiles, "infeasible": lambda Z, C: [-1.0]}
    yield checks.race(solvers, "tpdml", PROBLEMS, tol=0.01, repeats=2)
    plt.close("all")


def test_neither_the_warm_up_nor_the_judging_is_timed(result):
    costs = result.costs()
    assert list(costs) == ["halving", "compiles", "infeasible"]
    assert costs.to_numpy().tolist() == [[8, 4, np.inf], [9, np.inf, np.inf]]
    assert result.costs("iterations").to_dict("list") == {"halving": [8, 9]}


def test_the_table_holds_each_true_error_and_each_fault(result):
    run = result.table.query("solver == 'halving' and problem == 'a' and repeat == 1")
    w = 1 - 2.0 ** -run["iterations"]
    np.testing.assert_allclose(run["error"], w**2 + 4 * (1 - w) - 1, rtol=1e-6)
    failed = result.table.query("fault != ''")
    assert len(failed) == 2 and failed["fault"].str.contains("ZeroDivisionError").all()


def test_the_plots_draw_the_table(result):
    profile = {line.get_label(): line.get_xydata().tolist() for line in result.plot_profile().lines}
    assert profile["halving"] == [[1, 0.5], [2, 1], [4, 1]]
    assert profile["compiles"] == [[1, 0.5], [2, 0.5], [4, 0.5]]
    assert profile["infeasible"] == [[1, 0], [2, 0], [4, 0]]
    assert [ax.get_title() for ax in result.plot_errors()] == ["a", "b"]
    (ax,) = result.plot_errors(["b"], cost="iterations")
    assert ax.lines[0].get_xdata().tolist() == [1, 2, 3, 4, 5, 6, 8, 9]


@pytest.mark.parametrize(
    "solvers, problems, message",
    [([max], PROBLEMS, "must be a dict"), ({"max": max}, 2 * PROBLEMS, "the same name")],
)
def test_bad_arguments_are_refused(solvers, problems, message):
    with pytest.raises((TypeError, ValueError), match=message):
        checks.race(solvers, "tpdml", problems)


def test_the_count_is_that_of_the_first_iterate_within_tol():
    def lucky(Z, C):
        return ([1.0 if k == 43 or k > 200 else 0.0] for k in range(1, 1000))

    result = checks.race({"lucky": lucky}, "tpdml", PROBLEMS[:1], repeats=1)
    assert result.costs("iterations").to_numpy().tolist() == [[43]] and len(result.table) < 25
