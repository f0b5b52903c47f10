"""Thirty submissions of lab 3, on a variant, under plain nbgrader and then `dmlteach grade`."""

import pytest
from nbformat.v4 import new_code_cell

from dmlteach._course.layout import lay_out_course
from tests.support.courses import (
    as_bytes,
    command,
    contents,
    feedback,
    filled_in,
    hand_in,
    marks,
    model_answers,
    notebook_in,
    sheet,
)
from tests.support.lab_cells import LABS, SOURCES, cells, points, read, role
from tests.support.mishaps import MISHAPS, WRONG, at

pytestmark = pytest.mark.timeout(3600)

TIMEOUT = 60  # The loops sleep, so that this costs no CPU.
ENDLESS = "import time\ndef descend(*_):\n    while True:\n        time.sleep(0.1)"
STUBBORN = """\
import time
def ranks(M):
    while True:
        try:
            time.sleep(0.1)
        except:
            pass"""
SCRATCH = [
    "exit()",
    "input('Ready?')",
    "import os; os._exit(1)",
    "import os; print('pip may download:', 'PIP_NO_INDEX' not in os.environ)",
    "import sys; tool = run; run = lambda *a, **k: print(1, file=sys.stderr) or tool(*a, **k)",
]
# Each student's score for code (None if it cannot be marked), and what the lecturer is told.
EXPECTED = {mishap.__name__: (14, note) for mishap, note in MISHAPS.items()} | {
    "Łukasz, O'Neil": (14, ""),
    "untouched": (0, ""),
    "wrong": (12, ""),
    "renamed": (14, "marked from lab3 (1).ipynb"),
    "cut_short": (7, "cut short"),
    "crashes": (12, "the kernel died, or had to be ended in rank-check"),
    "scratches": (14, "the kernel died"),
    "loops": (11, f"no end after {TIMEOUT} s in descent-check"),
    "loops_and_catches_everything": (12, "had to be ended in rank-check"),
    "public_variant": (14, "from another variant: settings"),
    "empty_file": (None, "is empty"),
    "wrong_lab": (None, "NOT MARKED: no readable copy"),
    "pdf": (None, "the folder holds lab3.pdf"),
}


def hand_in_all(course):
    def solved(**changes):
        return filled_in(course, "lab3", model_answers(3) | changes)

    work = {mishap.__name__: solved() for mishap in MISHAPS}
    for mishap in MISHAPS:
        mishap(work[mishap.__name__].cells)
    whole, scratches = as_bytes(solved()), solved()
    place = at(scratches.cells, "rank")
    scratches.cells[place:place] = map(new_code_cell, SCRATCH)
    experiments = {id: cell.source for id, cell in cells(3).items() if role(cell) == "experiment"}
    work |= {
        "Łukasz, O'Neil": solved(),
        "untouched": filled_in(course, "lab3", {}),
        "wrong": solved(rank=WRONG),
        "renamed": solved(),
        "cut_short": whole[: whole.index(b'"id": "descent-task"')],
        "crashes": solved(rank="import os\ndef ranks(M): os._exit(1)"),
        "scratches": scratches,
        "loops": solved(descent=ENDLESS, **experiments),
        "loops_and_catches_everything": solved(rank=STUBBORN),
        "public_variant": solved(settings=cells(3)["settings"].source),
        "empty_file": b"",
        "wrong_lab": (LABS / SOURCES[4].name).read_bytes(),
        "pdf": b"%PDF-1.7",
    }
    names = {"renamed": "lab3 (1).ipynb", "pdf": "lab3.pdf"}
    for student, notebook in work.items():
        hand_in(course, student, "lab3", notebook, names.get(student))


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = tmp_path_factory.mktemp("course")
    lay_out_course(course)
    with open(course / "nbgrader_config.py", "a") as config:
        config.write(f"c.ExecuteToTheEnd.timeout = {TIMEOUT}\n")
    command(course, "nbgrader", "generate_assignment", "lab3")
    command(course, "dmlteach", "release", "lab3", "--data", "iris", "--seed", "7")
    hand_in_all(course)
    submitted = contents(course / "submitted")
    log = command(course, "nbgrader", "autograde", "lab3", status=1)  # for the two unreadable ones
    assert "copies_an_answer: cells copied: rank" in log
    assert len(list(course.glob("autograded/*/lab3/*.ipynb"))) == 27
    said = command(course, "dmlteach", "grade", "lab3", status=1)
    assert "Code is marked in 27 of 30 submissions; 3 new or changed." in said
    listed = {student for student in EXPECTED if f"\n  {student}: " in said}
    assert listed == {student for student, (_, note) in EXPECTED.items() if note}
    assert contents(course / "submitted") == submitted
    return course


def graded(course, student):
    return {c.id: c for c in read(notebook_in(course, f"autograded/{student}", "lab3")).cells}


def test_the_variant_is_what_was_handed_out_and_marked(course):
    assert len(EXPECTED) == len(list(course.glob("submitted/*"))) == 30
    released = {c.id: c for c in read(notebook_in(course, "release", "lab3")).cells}
    for notebook in (released, graded(course, "public_variant")):
        assert 'DATA = "iris"\nSEED = 7' in notebook["settings"].source


@pytest.mark.parametrize("student", EXPECTED)
def test_each_student_gets_their_marks_and_the_lecturer_is_told(course, student):
    (score, note), row = EXPECTED[student], sheet(course, "lab3")[student]
    assert row["score"] == ("" if score is None else f"{score:.1f}")
    assert note in row["attention"] and bool(note) == bool(row["attention"])
    if score == 14:
        assert all(marks(course, student, "lab3")[id] is None for id in points(3, "written"))


def test_one_endless_loop_is_one_timeout(course):
    outputs = [out for cell in graded(course, "loops").values() for out in cell.get("outputs", [])]
    assert [out.get("ename") for out in outputs].count("CellTimeoutError") == 1
    assert sum("Not run" in out.get("text", "") for out in outputs) == 2


def test_a_students_pip_cannot_change_the_packages_of_the_class(course):
    assert "pip may download: False" in str(graded(course, "scratches"))


def test_every_failed_check_of_an_untouched_lab_says_one_thing(course):
    for id in points(3, "check"):
        [[line]] = [output.traceback for output in graded(course, "untouched")[id].outputs]
        assert line.endswith("is not written yet.")


def test_each_marked_student_has_a_page_with_their_score(course):
    scores = {student: score for student, (score, _) in EXPECTED.items() if score is not None}
    assert {path.name for path in course.glob("feedback/*")} == scores.keys()
    for student, score in scores.items():
        assert f"(Score: {score:.1f} / 20.0)" in feedback(course, student, "lab3")
