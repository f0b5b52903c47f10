"""The files that a student is told to read are the files that run, and each builds on the last."""

import re
import sys
from pathlib import Path

import pytest

import dmlteach
from dmlteach import MCML, MCMLC, TPDML
from tests.project.test_files import imports_of
from tests.support import ROOT

PACKAGE = Path(dmlteach.__file__).parent
DOZEN = re.findall(
    r"\(dmlteach/((?:tpdml|mcml)/\w+)\.py\)", (ROOT / "README.md").read_text("utf-8")
)
PHASES = {"neighbors", "constraints", "tpdml/phase1", "tpdml/phase2"}
POSING = {f"mcml/{name}" for name in ("_anchors", "_pairs", "objective", "penalty", "problem")}
DESCENDING = {"mcml/descent", "mcml/duality"}


def siblings_imported_by(package, name):
    used = imports_of(PACKAGE / package / f"{name}.py")
    return {module.split(".")[2] for module in used if module.startswith(f"dmlteach.{package}.")}


@pytest.mark.parametrize("package", ["tpdml", "mcml"])
def test_each_file_needs_only_those_before_it(package):
    named = re.findall(r"``(\w+)\.py``", getattr(dmlteach, package).__doc__)
    order = [name for name in named if (PACKAGE / package / f"{name}.py").exists()]
    assert {*order, "__init__"} == {path.stem for path in (PACKAGE / package).glob("*.py")}
    for place, name in enumerate(order):
        assert siblings_imported_by(package, name) <= set(order[:place]), name
    in_readme = [path.split("/")[1] for path in DOZEN if path.startswith(package)]
    assert in_readme == order[: len(in_readme)] and len(DOZEN) == 12


def test_the_files_for_students_are_plain():
    for path in [*PACKAGE.glob("tpdml/[!_]*.py"), *PACKAGE.glob("mcml/[!_]*.py")]:
        tricks = r"numba|\._fast\.(?!twinned)|\.threads\.|\.memory\."
        assert [name for name in imports_of(path) if re.search(tricks, name)] == [], path


def files_run_by(work):
    files = set()
    sys.setprofile(lambda frame, event, argument: files.add(Path(frame.f_code.co_filename)))
    try:
        work()
    finally:
        sys.setprofile(None)
    ours = (file.relative_to(PACKAGE) for file in files if file.is_relative_to(PACKAGE))
    return {file.with_suffix("").as_posix() for file in ours}


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (TPDML(), {*PHASES, "tpdml/interior_point", "tpdml/working_set"}),
        (TPDML(n_neighbors=1, solver="dual_cd"), {*PHASES, "tpdml/dual_cd"}),
        (TPDML(solver="cvxpy"), PHASES),
        (MCML(), POSING | DESCENDING),
        (MCML(solver="projected_gradient", logdet_penalty=1), POSING | DESCENDING),
        (MCML(solver="cvxpy"), {*POSING, *DESCENDING, "mcml/convex"}),
        (MCMLC(), {*POSING, "neighbors", "mcml/descent"}),
        (
            MCML(solver="stochastic", logdet_penalty=0, n_passes=3),
            {"mcml/_pairs", "mcml/objective", "mcml/problem", "mcml/stochastic"},
        ),
    ],
    ids=lambda value: "" if isinstance(value, set) else str(value),
)
def test_a_small_fit_runs_the_files_that_are_said_to_run(model, expected, scaled):
    X, y = (part[::3] for part in scaled("iris"))
    files = files_run_by(lambda: model.fit(X, y))
    assert files & {*DOZEN, *PHASES, "mcml/convex", "mcml/stochastic"} == expected
    assert {file for file in files if file.startswith("_fast/")} <= {"_fast/__init__"}


def test_what_a_lesson_imports_is_public():
    for lesson in (ROOT / "notebooks").rglob("*.ipynb"):
        imports = re.findall(r'"from (dmlteach[\w.]*) import ([\w, ]+)', lesson.read_text("utf-8"))
        for module, names in imports:
            assert set(names.split(", ")) <= set(__import__(module, fromlist="_").__all__), lesson
