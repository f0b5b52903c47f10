"""Courses that earlier releases laid out, each with its own configuration, labs and gradebook."""

import shutil
from pathlib import Path

from tests.support.courses import command, contents, feedback, notebook_in, sheet, zipped
from tests.support.lab_cells import SOURCES
from tests.support.toy_course import dmlteach


def unpacked(release, folder):
    shutil.unpack_archive(Path(__file__).with_name(f"course-{release}.zip"), folder)
    return folder


def scores(course):
    return {student: row["score"] for student, row in sheet(course, "lab3").items()}


def all_rows(course):
    return [row for lab in ("lab1", "lab3") for row in sheet(course, lab).values()]


def test_a_course_of_0_3_0_keeps_its_marks_dates_penalties_and_edits(tmp_path, capsys):
    course = unpacked("0.3.0", tmp_path)
    rows = all_rows(course)
    scored = [
        (r["score"], r["late_submission_penalty"], r["timestamp"]) for r in rows if r["score"]
    ]
    assert scored == [
        ("18.5", "0.0", "2027-01-15 15:00:00"),
        ("16.5", "2.0", "2027-01-16 11:00:00"),
        ("19.0", "0.0", "2027-01-22 15:00:00"),
        ("14.5", "4.0", "2027-01-24 08:00:00"),
        ("12.0", "0.0", "2027-01-24 08:00:00"),  # within its extension
    ]
    stored = {}
    for name in ("submitted", "earlier", "slides", "sheets", "source", "release"):
        stored |= contents(course / name)
    assert dmlteach(course, "course", ".") == 0
    for lab in ("lab1", "lab3"):
        assert dmlteach(course, "grade", lab) == 0
        assert "; 0 new or changed" in capsys.readouterr().out
    assert all_rows(course) == rows and stored.items() <= contents(course).items()
    page = feedback(course, "Ada Lovelace", "lab3")
    assert "(Score: 19.0 / 20.0)" in page and "Part 3 needs your own numbers." in page
    assert dmlteach(course, "grade", "lab3", "--force") == 0 and all_rows(course) == rows
    for edited in ("slides/week03", "sheets/sheet2"):
        assert dmlteach(course, "build", f"{edited}.md") == 0
        assert "Our class meets in room 12" in (course / f"{edited}.html").read_text("utf-8")


def test_a_course_of_0_3_0_takes_its_downloads_again_and_goes_back_to_the_platform(tmp_path):
    course = unpacked("0.3.0", tmp_path / "course")
    rows = all_rows(course)

    def collect(lab, places, when):
        files = {
            name: notebook_in(course, place, lab).read_bytes() for name, place in places.items()
        }
        download = zipped(tmp_path / "a.zip", files)
        assert dmlteach(course, "collect", lab, download, "--received", when) == 0

    names = ["lovelaceada_501_9001_lab1.ipynb", "evansdi_LATE_502_9003_lab1-1.ipynb"]
    places = ["submitted/Ada Lovelace", "submitted/evansdi_502"]
    collect("lab1", dict(zip(names, places, strict=True)), "2027-02-01 09:00")
    numbers = {"Ada Lovelace": 17, "Bo Chen": 18, "Cy Díaz": 19}
    places = {
        f"{s}_{n}_assignsubmission_file/a.ipynb": f"submitted/{s}" for s, n in numbers.items()
    }
    collect("lab3", places, "2027-02-01 09:00")
    assert all_rows(course) == rows

    (tmp_path / "canvas.csv").write_text(
        'Student,ID,Section,Lab 1 (4)\n"Lovelace, Ada",501,A,\n"Evans, Di",502,A,\n'
    )
    assert dmlteach(course, "export", "lab1", str(tmp_path / "canvas.csv")) == 0
    marks = (course / "export/lab1/marks.csv").read_text().splitlines()
    assert marks[1:] == ['"Lovelace, Ada",501,A,18.50', '"Evans, Di",502,A,16.50']


def test_a_time_in_a_form_that_only_0_3_0_read_stays_until_it_is_edited(tmp_path):
    course = unpacked("0.3.0", tmp_path)
    for text, score in [("24 January 2027, 8:00 AM", "14.5"), ("25 January 2027, 8:00 AM", "")]:
        (course / "submitted/Bo Chen/lab3/timestamp.txt").write_text(text)
        for _ in range(2):
            assert dmlteach(course, "extend", "lab3", "Cy Díaz", "3") == 0
            assert scores(course)["Bo Chen"] == score


def test_a_course_graded_with_0_2_0_keeps_every_mark_and_takes_more_work(tmp_path):
    course = unpacked("0.2.0", tmp_path)
    graded, submitted = sheet(course, "lab3"), contents(course / "submitted")
    assert scores(course) == {"ada": "19.0", "bo": "14.0", "cy": "0.0"}
    shutil.copytree(course / "submitted" / "ada", course / "submitted" / "di")
    command(course, "dmlteach", "course", ".")
    command(course, "dmlteach", "grade", "lab3")
    regraded = sheet(course, "lab3")
    assert regraded.pop("di")["score"] == "14.0"
    assert regraded == {id: row | {"name": "", "platform_id": ""} for id, row in graded.items()}
    assert "(Score: 19.0 / 20.0)" in feedback(course, "ada", "lab3")
    assert submitted.items() <= contents(course / "submitted").items()


def test_a_course_of_0_1_0_is_marked_whole_and_can_take_the_new_lab(tmp_path):
    course = unpacked("0.1.0", tmp_path)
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
    assert "; 1 new or changed" in command(course, "dmlteach", "grade", "lab3")
    assert scores(course)["ada"] == "19.0" and not any(map(scores(course).get, ("bo", "cy")))
    assert (course / "nbgrader_config.py").read_bytes() == config
    assert contents(course / "submitted").items() <= submitted.items()
