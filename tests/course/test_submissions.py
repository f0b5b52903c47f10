"""Reading a submission and restoring its cells, without a kernel or a gradebook."""

import copy
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbformat import v4

from tests.support.courses import as_bytes, model_answers
from tests.support.lab_cells import LABS, SOURCES, cells, points, read
from tests.support.mishaps import MISHAPS, WRONG, at, paste

pytest.importorskip("nbgrader")
from nbgrader.nbgraderformat import MetadataValidator

from dmlteach._course.restore import RestoreCells
from dmlteach._course.submission import grade_id, read_submission

RELEASED = LABS / SOURCES[3].name


def solved(lab=3):
    notebook = read(LABS / SOURCES[lab].name)
    for cell in notebook.cells:
        cell.source = model_answers(lab).get(cell.id, cell.source)
    return notebook


def restored(folder, content, name=RELEASED.name):
    (folder / name).write_bytes(content if isinstance(content, bytes) else as_bytes(content))
    notebook = read_submission(folder, RELEASED)
    notebook, _ = RestoreCells().preprocess(notebook, {"released": read(RELEASED)})
    MetadataValidator().validate_nb(notebook)
    return notebook.cells, "; ".join(notebook.metadata.dmlteach.notes)


def by_id(found):
    return {grade_id(cell): cell for cell in found if grade_id(cell)}


def run_with_the_quick_checks(found):
    names = {"__name__": "__main__"}
    for cell in found:
        if cell.cell_type == "code" and grade_id(cell) != "descent-check":
            exec(cell.source, names)


@pytest.mark.parametrize("mishap", MISHAPS, ids=lambda mishap: mishap.__name__)
def test_right_answers_still_pass_and_the_lecturer_is_told(mishap, tmp_path, capsys):
    mishap((notebook := solved()).cells)
    found, notes = restored(tmp_path, notebook)
    run_with_the_quick_checks(found)
    assert capsys.readouterr().out.count("passes") == len(points(3, "check")) - 1
    assert all(by_id(found)[id].source != "YOUR ANSWER HERE" for id in points(3, "written"))
    assert MISHAPS[mishap] in notes and bool(notes) == bool(MISHAPS[mishap])


def test_a_wrong_copy_before_the_check_fails_as_it_does_for_the_student(tmp_path):
    paste((notebook := solved()).cells, "rank", "rank", source=WRONG)
    with pytest.raises(AssertionError, match="The ranks"):
        run_with_the_quick_checks(restored(tmp_path, notebook)[0])


def test_an_untouched_copy_does_not_undo_the_answer(tmp_path):
    stub = by_id(read(RELEASED).cells)["rank"].source
    paste((notebook := solved()).cells, "rank", "rank", source=stub)
    assert stub not in [cell.source for cell in restored(tmp_path, notebook)[0]]


def test_a_check_cannot_be_tagged_away_and_a_pasted_picture_is_kept(tmp_path):
    notebook, picture = solved(), {"proof.png": {"image/png": "AAAA"}}
    notebook.cells[at(notebook.cells, "rank-check")].metadata.tags = ["skip-execution"]
    notebook.cells[at(notebook.cells, "projection-written")].attachments = picture
    found = by_id(restored(tmp_path, notebook)[0])
    assert "tags" not in found["rank-check"].metadata
    assert found["projection-written"].attachments == picture


@given(st.lists(st.integers(0, len(cells(3)) - 1), min_size=20, max_size=60))
def test_any_selection_of_cells_gives_each_of_the_labs_once_and_checks_after_answers(chosen):
    notebook, lab = solved(), by_id(read(RELEASED).cells)
    notebook.cells = [copy.deepcopy(notebook.cells[n]) for n in chosen]
    notebook.metadata["dmlteach"] = {"notes": []}
    written = {cell.source for cell in notebook.cells if cell.source}
    found = RestoreCells().preprocess(notebook, {"released": read(RELEASED)})[0].cells
    order = [grade_id(cell) for cell in found if grade_id(cell)]
    assert sorted(order) == sorted(lab) and written <= {cell.source for cell in found}
    for check in points(3, "check"):
        assert set(list(lab)[: list(lab).index(check)]) <= set(order[: order.index(check)])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_tidy_notebook_gets_no_note(encoding, tmp_path):
    text = json.dumps(solved(), ensure_ascii=False, indent=2).replace("\n", "\r\n")
    found, notes = restored(tmp_path, text.encode(encoding))
    assert [c.source for c in found] == [c.source for c in solved().cells if c.source]
    assert notes == ""


def test_a_file_cut_anywhere_keeps_the_answers_before_the_cut(tmp_path):
    whole = as_bytes(solved())
    start = whole.index(b'"id": "projection-check"')
    for end in [*range(start, len(whole), 2500), whole.index("τ".encode(), start) + 1]:
        found, notes = restored(tmp_path, whole[:end])
        assert by_id(found)["projection"].source == cells(3)["projection"].source
        assert "cut short" in notes


def test_an_unanswered_copy_or_another_lab_is_never_the_one_that_is_marked(tmp_path):
    (tmp_path / RELEASED.name).write_bytes(RELEASED.read_bytes())
    (tmp_path / "lab4.ipynb").write_bytes(as_bytes(solved(4)))
    (tmp_path / ".ipynb_checkpoints").mkdir()
    (tmp_path / ".ipynb_checkpoints" / "old.ipynb").write_bytes(as_bytes(solved()))
    found, notes = restored(tmp_path, solved(), "lab3 (1).ipynb")
    assert by_id(found)["rank"].source == cells(3)["rank"].source
    assert "lab3 (1).ipynb" in notes and "of 2" in notes and "not marked: lab3_" in notes


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"%PDF-1.7 \xff",
        b"[]",
        b'{"cells": [1]}',
        b'{"cells": []}',
        RELEASED.read_bytes()[:4000],
    ]
    + [as_bytes(solved(lab)) for lab in SOURCES if lab != 3],
    ids=lambda content: str(len(content)),
)
def test_what_is_not_this_lab_is_refused_and_not_given_0(content, tmp_path):
    with pytest.raises(ValueError, match="no readable copy of lab3" if content else "is empty"):
        restored(tmp_path, content)


@pytest.mark.parametrize(("name", "age"), [("lab3 (1)", 0), ("lab3-Copy2", 0), ("a", 3600)])
def test_a_correction_beats_the_first_attempt_even_with_fewer_answers(name, age, tmp_path):
    first, second = solved(), solved()
    first.cells[at(first.cells, "rank")].source = WRONG
    second.cells[at(second.cells, "bound")].source = by_id(read(RELEASED).cells)["bound"].source
    (path := tmp_path / RELEASED.name).write_bytes(as_bytes(first))
    os.utime(path, (0, path.stat().st_mtime - age))
    found, notes = restored(tmp_path, second, f"{name}.ipynb")
    assert by_id(found)["rank"].source != WRONG and f"marked from {name}.ipynb" in notes


def test_the_last_copy_of_a_written_answer_is_in_the_marking_box(tmp_path):
    paste((notebook := solved()).cells, "projection-written", "recap", source="On reflection.")
    assert by_id(restored(tmp_path, notebook)[0])["projection-written"].source == "On reflection."


@pytest.mark.parametrize("kind", ["markdown", "code"])
def test_writing_anywhere_makes_a_blank_answer_wait_for_the_lecturer(kind, tmp_path):
    notebook = read(RELEASED)
    blank = by_id(notebook.cells)["projection-written"].source
    notebook.cells.insert(0, getattr(v4, f"new_{kind}_cell")("# My answers"))
    found = by_id(restored(tmp_path, notebook)[0])["projection-written"].source
    assert (found != blank) == (kind == "markdown")
