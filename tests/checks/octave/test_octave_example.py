"""The Octave example, run for real. It needs `octave-cli` on the PATH."""

from pathlib import Path

from dmlteach import checks

EXAMPLE = Path(checks.__file__).parent / "examples" / "solver.m"


def octave(path):
    return checks.program(["octave-cli", "--quiet", path], time_limit=120)


def test_the_example_passes():
    checks.check_mcml_solver(octave(EXAMPLE), repeats=1).raise_if_failed()


def test_a_mistake_in_it_is_named(tmp_path):
    wrong = tmp_path / "solver.m"
    wrong.write_text(EXAMPLE.read_text().replace("d + diag(Inf(n, 1))", "d"))
    report = checks.check_mcml_solver(octave(wrong), checks.mcml_problems()[0], shrink=False)
    assert report.diagnosis == "own-neighbor"


def test_an_error_in_it_is_shown(tmp_path):
    wrong = tmp_path / "solver.m"
    wrong.write_text(EXAMPLE.read_text().replace("step = 1;", ""))
    report = checks.check_mcml_solver(octave(wrong), checks.mcml_problems()[0], shrink=False)
    assert "'step' undefined" in report.first_failure.faults[0]
