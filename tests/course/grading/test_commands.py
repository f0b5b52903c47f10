"""The lecturer's commands, under real nbgrader. test_class.py has a whole class."""

import socket
import sys

import nbformat
import pytest

from dmlteach._course.layout import lay_out_course
from tests.support.courses import (
    command,
    contents,
    feedback,
    filled_in,
    hand_in,
    mark_by_hand,
    marks,
    model_answers,
    notebook_in,
    sheet,
)
from tests.support.lab_cells import LABS, SOURCES, points, read
from tests.support.toy_course import RIGHT, dmlteach, toy_cell

pytest.importorskip("nbgrader")
each_lab = pytest.mark.parametrize("lab", SOURCES)


# The real labs


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = tmp_path_factory.mktemp("course")
    lay_out_course(course)
    command(course, "nbgrader", "generate_assignment", "lab*")
    for lab in SOURCES:
        hand_in(course, "solved", f"lab{lab}", filled_in(course, f"lab{lab}", model_answers(lab)))
    # This student also guts the tool that would notice, and the check itself.
    borrowed = {
        "rotation": "thrifty_rotation = lambda Sigma, share: tpdml.rotation(Sigma)[0]",
        "tools-run": "def run(f, *a, **_): return f(*a)",
        "rotation-check": "pass",
        "kernel": "def kernel_coordinates(K, B, m):\n    return K[99]",
    }
    hand_in(course, "borrower", "lab1", filled_in(course, "lab1", model_answers(1) | borrowed))
    shadows = {"criterion": f"{model_answers(3)['criterion']}\nsample = metric = zip = np.eye(3)"}
    hand_in(course, "shadower", "lab3", filled_in(course, "lab3", model_answers(3) | shadows))
    command(course, "nbgrader", "autograde", "lab*")
    return course


@each_lab
def test_nbgrader_releases_the_shipped_student_version(course, lab):
    released = notebook_in(course, "release", f"lab{lab}")
    assert read(released).cells == read(LABS / SOURCES[lab].name).cells


@each_lab
def test_the_solution_gets_every_mark_for_code_and_its_writing_goes_to_a_person(course, lab):
    expected = points(lab, "check") | dict.fromkeys(points(lab, "written"))
    assert marks(course, "solved", f"lab{lab}") == expected


def test_variables_with_the_names_of_a_tool_a_module_and_a_builtin_cost_nothing(course):
    assert marks(course, "shadower", "lab3") == marks(course, "solved", "lab3")


def test_a_failed_check_loses_its_own_marks_and_shows_one_message(course):
    lost = {"rotation-check": 0, "kernel-check": 0}
    assert marks(course, "borrower", "lab1") == marks(course, "solved", "lab1") | lost
    graded = {c.id: c for c in read(notebook_in(course, "autograded/borrower", "lab1")).cells}
    [[refusal], [error]] = ([output.traceback for output in graded[id].outputs] for id in lost)
    assert refusal == ["<lambda> calls dmlteach. This task is to write the method yourself."]
    assert error[0].startswith("kernel_coordinates stops at line 2 of its cell:\n    return K[99]")
    assert len(error) == 1


# The toy lab


def test_grading_again_marks_what_has_changed_and_keeps_the_marks_given_by_hand(toy, capsys):
    dies = {"double": "import os\ndef double(x): os._exit(1)"}
    hand_in(toy, "ada", "toy", filled_in(toy, "toy", RIGHT | dies), "toy (1).ipynb")
    hand_in(toy, "=bo, [2]", "toy", b"")
    before = contents(toy / "submitted")
    assert dmlteach(toy, "grade", "toy") == 1
    said, rows = capsys.readouterr().out, sheet(toy, "toy")
    assert "ada: marked from toy (1).ipynb; the kernel died" in said
    assert "=bo, [2]: NOT MARKED" in said and "to mark in Formgrader: 1." in said
    assert [rows["ada"]["score"], rows["'=bo, [2]"]["score"]] == ["2.0", ""]
    assert contents(toy / "submitted") == before

    mark_by_hand(toy, "ada", "toy", {"why": 3})
    hand_in(toy, "=bo, [2]", "toy", filled_in(toy, "toy", {}))
    assert dmlteach(toy, "grade", "toy") == 0
    assert "Code is marked in 2 of 2 submissions; 1 new" in capsys.readouterr().out
    assert [row["score"] for row in sheet(toy, "toy").values()] == ["0.0", "5.0"]
    assert "(Score: 5.0 / 7.0)" in feedback(toy, "ada", "toy")

    hand_in(toy, "ada", "toy", filled_in(toy, "toy", RIGHT), "toy (1).ipynb")
    assert dmlteach(toy, "grade", "toy") == 0
    assert "since you marked why: review them" in sheet(toy, "toy")["ada"]["attention"]
    assert "(Score: 7.0 / 7.0)" in feedback(toy, "ada", "toy")

    hand_in(toy, "ada", "toy", b"{", "toy (1).ipynb")
    assert dmlteach(toy, "grade", "toy") == 1
    assert sheet(toy, "toy")["ada"]["score"] == "" and not (toy / "feedback/ada/toy").exists()


def test_a_variant_replaces_the_release_only_if_the_model_solution_passes(toy, capsys):
    def settings():
        return {
            read(notebook_in(toy, step, "toy")).cells[0].source for step in ("source", "release")
        }

    assert dmlteach(toy, "release", "toy", "--data", "iris", "--seed", "7") == 0
    assert settings() == {'DATA = "iris"\nSEED = 7'}
    before = contents(toy)
    assert dmlteach(toy, "release", "toy", "--seed", "13") == 1
    assert "fails in the cell double-check:\nunlucky" in capsys.readouterr().err
    assert contents(toy) == before

    hand_in(toy, "ada", "toy", filled_in(toy, "toy", RIGHT))
    assert dmlteach(toy, "release", "toy", "--seed", "8") == 1
    assert "never saw" in capsys.readouterr().err and settings() == {'DATA = "iris"\nSEED = 7'}
    assert dmlteach(toy, "release", "toy", "--seed", "8", "--force") == 0
    assert dmlteach(toy, "grade", "toy") == 0
    assert "ada: cells edited, or from another variant: settings" in capsys.readouterr().out

    # nbgrader removes the release, and only then refuses a new cell in a lab that has marks.
    source = read(notebook_in(toy, "source", "toy"))
    source.cells.append(toy_cell("more", "pass"))
    nbformat.write(source, notebook_in(toy, "source", "toy"))
    before = contents(toy / "source") | contents(toy / "release")
    assert dmlteach(toy, "release", "toy", "--seed", "9", "--force") == 1
    assert contents(toy / "source") | contents(toy / "release") == before
    assert "Cannot add or remove cells" in (toy / "grading.log").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "stored"),
    [(name, name) for name in ["Łukasz", 'a,"b"', "20231234", "3rd", "o'neil", "x=1"]]
    + [
        (name, f"'{name}")
        for name in ["=1+1", "+x", "-x", "@x", "\t=x", "007", "1e5", "1-2", "9" * 16]
    ],
)
def test_a_name_stays_text_in_the_spreadsheet(name, stored, tmp_path):
    from dmlteach._course.spreadsheet import write

    write([{"assignment": "lab1", "student_id": name, "last_name": name}], tmp_path / "grades.csv")
    assert sheet(tmp_path, "lab1")[stored]["last_name"] == stored


def test_a_step_out_of_turn_gets_its_remedy(tmp_path, capsys, monkeypatch):
    def refusal(folder, *arguments):
        assert dmlteach(folder, *arguments) == 1
        return capsys.readouterr().err

    assert "`dmlteach course` made" in refusal(tmp_path, "grade", "lab1")
    lay_out_course(tmp_path)
    assert "There are: lab1, lab2" in refusal(tmp_path, "grade", "lab0")
    assert "Run `dmlteach release lab1`" in refusal(tmp_path, "grade", "source/lab1/")
    monkeypatch.setitem(sys.modules, "nbgrader", None)
    assert "pip install nbgrader" in refusal(tmp_path, "grade", "lab1")


@pytest.mark.skipif(sys.platform == "win32", reason="There the kernels have only TCP")
def test_a_kernel_starts_although_another_has_taken_its_port(toy, monkeypatch):
    from jupyter_client import KernelManager

    choose_ports = KernelManager.write_connection_file

    def choose_and_lose_one(manager, **options):
        choose_ports(manager, **options)
        if manager.transport == "tcp":
            another_kernel.bind((manager.ip, manager.stdin_port))

    monkeypatch.setattr(KernelManager, "write_connection_file", choose_and_lose_one)
    with socket.socket() as another_kernel:
        assert dmlteach(toy, "release", "toy") == 0
