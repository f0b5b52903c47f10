"""The length L: what the check takes without `scale`, what `scale` does, and what it reports."""

import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest

from dmlteach import checks
from dmlteach.checks import check_solver


def check(model, answer, **options):
    return check_solver(lambda: answer, model, [{}], shrink=False, **options)


def far_away():
    x = cp.Variable()
    return cp.Problem(cp.Minimize(cp.square(x - 1e6))), x


def test_the_default_is_the_cautious_reading_and_the_report_names_the_scale_that_passes():
    report = check(far_away, 1e6 + 1)
    assert not report and report.results[0].scale == 1
    assert report.passing_scale == 100 and "would pass with scale=100." in str(report)
    assert "by up to 1 in an entry" in " ".join(str(report).split())
    assert [check(far_away, 1e6 + 1, scale=s).passed for s in (10, 100)] == [False, True]
    assert "L = 100, given as scale" in str(check(far_away, 1e6 + 1, scale=100))


def test_no_scale_is_suggested_for_a_plainly_wrong_answer_or_beside_a_given_one():
    assert check(far_away, 5e5).passing_scale is None
    assert check(far_away, 1e6 + 1, scale=1).passing_scale is None


BEST = np.array([100.0, 200, 400])
LENGTHS = {  # the constraints beside x == BEST, the length, and what the report calls it
    "spread": (lambda x: [], 300, "the spread"),
    "bound": (lambda x: [x <= BEST + [1, 2, 1e6]], 2, "inactive bound"),
    "row": (lambda x: [3 * cp.sum(x) <= 3 * BEST.sum() + 15], 5, "inactive constraint"),
    "ball": (lambda x: [cp.norm(x - BEST - 7) <= 50], 7, "centre of a nonlinear term"),
}


@pytest.mark.parametrize("kind", LENGTHS)
def test_the_length_is_the_least_of_the_problems_own_and_is_printed(kind):
    others, length, words = LENGTHS[kind]

    def model():
        x = cp.Variable(3)
        return cp.Problem(cp.Minimize(cp.sum(x)), [x == BEST, *others(x)]), x

    report = check(model, BEST)
    assert report.results[0].scale == pytest.approx(length, rel=1e-6)
    assert f"Length: L = {length}, " in str(report) and words in str(report)


def two_parts():
    x, y, slack = cp.Variable(2), cp.Variable(), cp.Variable()
    return cp.Problem(cp.Minimize(0), [x <= 1, y <= 1, slack == 0]), [x, y]


@pytest.mark.parametrize(
    ("scale", "limits"),
    [(10, [10, 10, 10]), ([1, 1000], [1, 1, 1000]), ([[100, 0.01], 1], [100, 0.01, 1])],
)
def test_each_entry_may_miss_by_tol_times_its_own_scale(scale, limits):
    for k, limit in enumerate(limits):
        answers = (1 + share * 1e-4 * limit * np.eye(3)[k] for share in (0.9, 1.1))
        assert [check(two_parts, (x[:2], x[2]), scale=scale).passed for x in answers] == [1, 0]


def test_a_single_variable_takes_a_scale_for_each_entry():
    def model():
        x = cp.Variable(2)
        return cp.Problem(cp.Minimize(0), [x <= 1]), x

    for scale in [1, 100], np.array([1, 100]), [[1, 100]]:
        assert [check(model, x, scale=scale).passed for x in ([1, 1.005], [1.005, 1])] == [1, 0]


@pytest.mark.parametrize("scale", [0, -1, np.nan, np.inf, "large", [1, 2, 3], [[1, 2, 3], 1], []])
def test_a_bad_scale_is_refused(scale):
    with pytest.raises(ValueError, match="^scale must be"):
        check(two_parts, None, scale=scale)


def test_the_built_in_checks_refuse_a_scale():
    with pytest.raises(ValueError, match="take no scale"):
        checks.check_tpdml_solver(lambda Z, C: Z[0], scale=1)


def test_a_race_takes_the_scale():
    def errors(**options):
        race = checks.race({"near": lambda: 1e6 + 1}, far_away, [{}], repeats=1, **options)
        return race.table["error"].item()

    assert (errors(), errors(scale=1000)) == pytest.approx((1, 1e-7), rel=1e-3)


@pytest.mark.slow
def test_the_command_takes_the_scale(tmp_path):
    model = tmp_path / "model.py"
    (tmp_path / "beside.py").write_text("problems = [{'a': 1e6}]")
    model.write_text(
        "import cvxpy as cp\n"
        "from beside import problems\n"
        "x = cp.Variable()\n"
        "def model(a): return cp.Problem(cp.Minimize(cp.square(x - a))), x\n"
    )
    code = "import pathlib, sys; pathlib.Path(sys.argv[-1], 'answer.csv').write_text('1000001')"
    program = ["--", sys.executable, "-c", code]
    command = [sys.executable, "-m", "dmlteach", "check", model]
    runs = [subprocess.run([*command, *scale, *program]) for scale in ([], ["--scale", "100"])]
    assert [run.returncode for run in runs] == [1, 0]


@pytest.mark.parametrize("n", [2, 5])
def test_the_drift_of_equal_entries_among_many_optima_is_no_length(n):
    def model():
        x = cp.Variable(n)
        return cp.Problem(cp.Minimize(cp.norm1(x)), [cp.sum(x) == n]), x

    report = check(model, np.full(n, 1 + 1e-6))
    assert report and report.results[0].scale == pytest.approx(1)


def test_one_size_in_place_of_a_list_is_told_what_to_write():
    with pytest.raises(ValueError, match=r"sizes must be a list, such as \[5\]"):
        check(far_away, 1e6, sizes=5)
