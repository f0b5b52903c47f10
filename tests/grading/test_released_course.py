"""A course that release 0.1.0 laid out, with its own configuration, labs and gradebook."""

import shutil
from pathlib import Path

import pytest
from courses import command, contents, feedback, notebook_in, sheet
from lab_cells import SOURCES


@pytest.fixture
def course(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("course-0.1.0.zip"), tmp_path)
    return tmp_path


def scores(course):
    return {student: row["score"] for student, row in sheet(course, "lab3").items()}


def test_it_is_marked_whole_and_can_take_the_new_lab(course):
    config, submitted = (course / "nbgrader_config.py").read_bytes(), contents(course / "submitted")
    assert b"configure" not in config
    command(course, "dmlteach", "course", ".")
    said = command(course, "dmlteach", "grade", "lab3")
    assert scores(course) == {"ada": "19.0", "bo": "14.0", "cy": "14.0"}
    assert "bo: cells copied: rank" in said and "ada:" not in said and "cy:" not in said
    assert "(Score: 19.0 / 20.0)" in feedback(course, "ada", "lab3")

    # The steps of CHANGELOG.md for a course folder from 0.1.0.
    notebook_in(course, "source", "lab3").rename(course / "old.ipynb")
    command(course, "dmlteach", "course", ".")
    assert notebook_in(course, "source", "lab3").read_bytes() == SOURCES[3].read_bytes()
    command(course, "dmlteach", "release", "lab3")
    for student in ("bo", "cy"):
        shutil.move(course / "submitted" / student, course / student)
    assert "1 were new or changed" in command(course, "dmlteach", "grade", "lab3")
    assert scores(course) == {"ada": "19.0", "bo": "14.0", "cy": "14.0"}
    assert (course / "nbgrader_config.py").read_bytes() == config
    assert contents(course / "submitted").items() <= submitted.items()
