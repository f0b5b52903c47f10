"""What a user sees: solvers that misbehave, the report's text, and bad arguments."""

import itertools
import os
import sys
import time
import warnings

import numpy as np
import psutil
import pytest

from dmlteach import tpdml
from dmlteach.checks import (
    TPDMLProblem,
    check_mcml_solver,
    check_tpdml_solver,
    mcml_problems,
    tpdml_problems,
)

FEW = tpdml_problems()[:10]


def right(Z, C):
    return tpdml.solve(Z, C).w


def unfinished(*arguments):
    raise NotImplementedError


MISBEHAVING = {
    "raised NotImplementedError (in unfinished, at `raise NotImplementedError`)": unfinished,
    "raised SystemExit": lambda *arguments: sys.exit(),
    "raised TypeError": lambda only_one: None,
    "is None": lambda *arguments: None,
    "is not an array of numbers": lambda *arguments: {"w": 1},
    "is not an array of numbers: got list": lambda *arguments: [1, [2, 3], 4],
    "is complex": lambda *arguments: np.ones(2) * 1j,
    "has shape (7, 1, 1), not": lambda *arguments: np.ones((7, 1, 1)),
    "has shape (), not": lambda *arguments: 0.5,
}


@pytest.mark.parametrize("check", [check_tpdml_solver, check_mcml_solver])
@pytest.mark.parametrize("fault", MISBEHAVING)
def test_a_solver_that_misbehaves_gets_a_plain_report(check, fault):
    report = check(MISBEHAVING[fault], shrink=False)
    assert len(report.failures) == len(report.results) > 1
    assert fault in report.first_failure.faults[0]
    assert report.diagnosis is None and "FAILED" in str(report)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300, 1e59, -1e59])
def test_a_wild_answer_fails_without_upsetting_the_checker(value):
    assert not any(check_tpdml_solver(lambda Z, C: np.full(Z.shape[1], value), FEW).results)
    assert not check_mcml_solver(
        lambda X, y: value * np.eye(X.shape[1]), mcml_problems()[:5], shrink=False
    ).passed


def test_the_other_problems_still_run_after_an_error():
    def divides_by_each_length(Z, C):
        for z in Z.tolist():
            1 / sum(entry**2 for entry in z)
        return right(Z, C)

    report = check_tpdml_solver(divides_by_each_length, FEW)
    assert [result.problem.name for result in report.failures] == ["a row is zero"]
    with pytest.raises(AssertionError, match="a row is zero") as raised:
        report.raise_if_failed()
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_writing_into_the_input_fails_and_spoils_nothing():
    def scribbler(Z, C):
        w = right(Z, C)
        Z *= 2
        return w

    def relabeler(X, y):
        y += 1

    report = check_tpdml_solver(scribbler, FEW)
    assert report.first_failure.faults == ["the solver wrote into its input Z: work on a copy"]
    assert report.diagnosis is None
    assert "wrote into its input y" in str(check_mcml_solver(relabeler, shrink=False))
    report.first_failure.problem.Z[:] = 0
    report.first_failure.expected[:] = 0
    assert check_tpdml_solver(right, FEW).passed


def test_warnings_are_kept_but_do_not_change_the_verdict():
    def grumbler(Z, C):
        warnings.warn("divide by zero", RuntimeWarning, stacklevel=1)
        return right(Z, C)

    report = check_tpdml_solver(grumbler, FEW)
    assert report.passed and "divide" not in str(report)
    assert "it warned: divide by zero" in str(
        check_tpdml_solver(lambda Z, C: 2 * grumbler(Z, C), FEW)
    )


def test_ctrl_c_gets_through():
    def interrupted(Z, C):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check_tpdml_solver(interrupted)


def test_the_first_failure_comes_back_ready_to_debug():
    def solver(Z, C):
        return right(Z, C / len(Z))

    report = check_tpdml_solver(solver, FEW)
    failure = report.first_failure
    np.testing.assert_allclose(solver(failure.problem.Z, failure.problem.C), failure.answer)
    np.testing.assert_allclose(failure.expected, [0.1, 0.1])
    for text in str(report), report._repr_html_():
        assert text.isascii()
        for part in "Z = [[2, -1], [-1, 2]]", "expected = [0.1, 0.1]", "mean-for-sum":
            assert part in text
    assert not report and not failure


def test_a_failure_is_shrunk_and_can_be_pasted():
    def solver(Z, C):  # wrong only when three columns hold something
        return right(Z, C) * (1 + (Z.any(axis=0).sum() >= 3))

    wine = tpdml_problems()[-1]
    report = check_tpdml_solver(solver, [FEW[0], wine])
    assert report.first_failure.problem is wine
    pasted = {"np": np}
    exec(str(report).partition("ready to paste:")[2], pasted)
    assert pasted["Z"].shape == (1, 3)
    np.testing.assert_array_equal(pasted["Z"], report.smallest_failure.inputs["Z"])
    assert all(float(f"{z:.1g}") == z for z in pasted["Z"].flat)
    assert not check_tpdml_solver(solver, TPDMLProblem("again", pasted["Z"], pasted["C"]))


def test_shrinking_keeps_to_one_kind_of_failure():
    def solver(Z, C):
        return 2 * right(Z, C) if len(Z) > 1 else 1 / 0

    smallest = check_tpdml_solver(solver, FEW[-1]).smallest_failure
    assert smallest.error is None and len(smallest.problem.Z) == 2


def test_a_near_miss_shows_enough_digits():
    text = str(check_tpdml_solver(lambda Z, C: [4.99999, 4], FEW[-1], tol=1e-5, shrink=False))
    assert "returned = [4.99999, 4]" in text
    text = str(check_tpdml_solver(lambda Z, C: [1, -1.0001e-4], FEW[2], shrink=False))
    assert "-0.00010001 (limit 0.0001)" in text


def test_generated_problems_are_folded_in_the_text_but_not_in_the_table():
    report = check_tpdml_solver(lambda Z, C: right(Z, min(C, 20)), shrink=False)
    n_failed = sum("generated" in failure.problem.name for failure in report.failures)
    assert f"FAILED  {n_failed - 3} more generated" in str(report)
    assert f"ok      {48 - n_failed} generated" in str(report)
    frame = report.to_frame()
    assert frame["passed"].tolist() == [result.passed for result in report.results]
    assert (frame["objective"] > 1e-4).equals(frame["faults"].str.contains("P is too high"))


def test_a_generator_is_judged_by_what_it_ends_on():
    def ends_with(last, Z, C):
        yield right(Z, C)
        return last

    def raises_late(Z, C):
        yield right(Z, C)
        raise KeyError

    assert check_tpdml_solver(lambda Z, C: ends_with(None, Z, C), FEW[0])
    assert not check_tpdml_solver(lambda Z, C: ends_with([0, 0], Z, C), FEW[0])
    assert isinstance(check_tpdml_solver(raises_late, FEW[0]).first_failure.error, KeyError)
    assert "is None" in str(check_tpdml_solver(lambda Z, C: iter([]), FEW[0]))


def test_a_generator_that_only_passes_through_the_optimum_fails():
    def drifts(Z, C):
        return (np.array([0.8, 0.4]) * k / 8 for k in itertools.count())

    report = check_tpdml_solver(drifts, FEW[0], max_iter=500, shrink=False)
    assert not report.passed and report.diagnosis is None
    assert max(report.first_failure.history) == 500


@pytest.mark.slow
def test_a_time_limit_ends_a_solver_that_hangs_and_the_other_problems_run():
    def solver(Z, C):
        if C == 100:
            time.sleep(600)
        return os._exit(3) if C == 2 else (w for w in [[0, 0], [0.8, 0.4]])

    before = set(psutil.Process().children())
    report = check_tpdml_solver(solver, [FEW[0], FEW[1], FEW[2]], time_limit=3)
    passed, hung, died = report.results
    assert passed and hung.faults == ["the solver did not finish in 3 s"]
    assert "process failed" in died.faults[0]
    left = set(psutil.Process().children()) - before
    assert all("resource_tracker" in " ".join(child.cmdline()) for child in left)


def test_a_passing_report_is_true_and_holds_no_rounding_noise():
    report = check_tpdml_solver(right, repeats=1)
    assert report and report.first_failure is None and report.raise_if_failed() is None
    assert str(report) == str(check_tpdml_solver(lambda Z, C: right(Z, C) * (1 + 1e-7), repeats=1))


def test_names_are_escaped_in_html():
    mine = TPDMLProblem("<b>mine</b>", [[1]], 1)
    for problems in mine, [mine, mine]:
        for solver in right, unfinished:
            assert "&lt;b&gt;mine" in check_tpdml_solver(solver, problems)._repr_html_()


def test_the_built_in_problems_go_from_tiny_to_real():
    for problems in tpdml_problems(), mcml_problems():
        sizes = [len(next(iter(problem._inputs().values()))) for problem in problems]
        assert sizes[0] <= 6 and sizes[-1] == max(sizes) >= 60
        assert not any(problem.stress for problem in problems)


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ({"solver": np.ones(2)}, TypeError, "must be a function"),
        ({"tol": 0}, ValueError, "tol must be"),
        ({"tol": 1}, ValueError, "tol must be"),
        ({"repeats": 0}, ValueError, "repeats must be"),
        ({"time_limit": -1}, ValueError, "time_limit must be"),
        ({"max_iter": 0}, ValueError, "max_iter must be"),
        ({"problems": []}, ValueError, "anything would pass"),
        ({"problems": "hard"}, ValueError, "'default', 'stress'"),
        (
            {"problems": [(np.eye(2), 1.0)]},
            TypeError,
            "a dict of the model's inputs.* or a TPDMLProblem",
        ),
        ({"problems": mcml_problems()[0]}, TypeError, "got MCMLProblem"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        check_tpdml_solver(**{"solver": right, **arguments})


@pytest.mark.parametrize(
    "Z, C", [([[1.0]], 0), ([1.0], 1), ([[np.nan]], 1), (np.ones((100_001, 1)), 1)]
)
def test_a_bad_problem_is_refused(Z, C):
    with pytest.raises(ValueError, match="^[ZC] "):
        TPDMLProblem("bad", Z, C)
