"""``grades.csv``: a row for each student and lab, from what is in the course now."""

import csv
import io
import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory

from dmlteach._course import ledger
from dmlteach._course.dates import TIMESTAMP, received
from dmlteach._course.submission import (
    autograded,
    files_in,
    folder,
    is_marked,
    notebooks,
    origin,
    read_submission,
    record,
)
from dmlteach._support.writing import write_whole

NOT_MARKED = "NOT MARKED"
_NAMES = ["student_id", "last_name", "first_name", "email"]
_SCORES = ["raw_score", "late_submission_penalty", "score"]
_COLUMNS = ["assignment", "duedate", "timestamp", *_NAMES, *_SCORES, "max_score"]
_COLUMNS += ["to_mark", "attention", "name", "platform_id"]
# What a spreadsheet would take for a formula, or rewrite as a number or a date.
_NOT_TEXT = re.compile(r"\s*[-=+@]|(?![1-9]\d{0,14}$)\d[-+\d.,/:eE ]*$")


def refresh(course: CourseDirectory) -> list[dict[str, Any]]:
    """Write the sheet anew, and return its rows. Changed work has no score until it is marked."""
    with Gradebook(course.db_url, course.course_id) as book:
        ledger.settle(course, book)
        table = list(_rows(course, book))
    write(table, Path("grades.csv"))
    return table


def write(table: list[dict[str, Any]], path: Path) -> None:
    writer = csv.DictWriter(text := io.StringIO(), _COLUMNS, extrasaction="ignore")
    writer.writeheader()
    for row in table:
        risky = [key for key in [*_NAMES, *_COLUMNS[-2:]] if _NOT_TEXT.match(row.get(key) or "")]
        writer.writerow(row | {key: f"'{row[key]}" for key in risky})
    try:
        # Without the byte-order mark, Excel misreads accented names.
        write_whole(path, text.getvalue().encode("utf-8-sig", "replace"), replace=True)
    except PermissionError as error:
        raise PermissionError(
            f"{path} is out of date, and cannot be written. If it is open in a spreadsheet "
            "program, close it, and run this again."
        ) from error


def students(course: CourseDirectory, lab: str = ".") -> list[str]:
    names = sorted(path.name for path in folder(course, "submitted", ".").glob("[!.]*"))
    names = [name for name in names if name not in _excluded(course)]
    return [name for name in names if folder(course, "submitted", lab, name).is_dir()]


def _excluded(course: CourseDirectory) -> list[str]:
    return list(course.student_id_exclude.split(","))


def _rows(course: CourseDirectory, book: Gradebook) -> Iterator[dict[str, Any]]:
    known = {s.id: {key: getattr(s, key) for key in _NAMES[1:]} for s in book.students}
    labs = sorted(book.assignments, key=lambda lab: lab.name)
    strays = _strays(course, [lab.name for lab in labs])
    for lab in labs:
        submissions = {submission.student_id: submission for submission in lab.submissions}
        for id in sorted({*known, *students(course)} - {*_excluded(course)}):
            place, submission = folder(course, "submitted", lab.name, id), submissions.get(id)
            sender = origin(place)
            places = [place, *sorted(place.parent.glob("*/"))]
            names = (origin(other).get("name") for other in places)
            yield {
                "assignment": lab.name,
                "duedate": (submission or lab).duedate,
                "max_score": lab.max_score,
                "student_id": id,
                "name": next(filter(None, names), None),
                "platform_id": sender.get("platform_id"),
                **known.get(id, {}),
                **_marks(course, book, lab.name, id, submission, strays.get(id)),
            }
    for id, paths in strays.items():
        yield {"assignment": "", "student_id": id, "attention": _misplaced(paths)}


def _strays(course: CourseDirectory, labs: list[str]) -> dict[str, list[str]]:
    """Return the files that are in no student's folder for a released lab, by their top folder."""
    top, strays = folder(course, "submitted", "."), dict[str, list[str]]()
    for path in files_in(top):
        student, *below = path.relative_to(top).parts
        places = (folder(course, "submitted", lab, student) for lab in labs)
        own = top.joinpath(student, *below[:1])
        is_placed = any(place.is_dir() and place.samefile(own) for place in places)
        if not is_placed and student not in _excluded(course):
            strays.setdefault(student, []).append(path.relative_to(top.parent).as_posix())
    return strays


def _misplaced(paths: list[str]) -> str:
    return f"{NOT_MARKED}: move {', '.join(paths)} to submitted/STUDENT/LAB/, for a released LAB"


def _marks(
    course: CourseDirectory, book: Gradebook, lab: str, student: str, submission: Any, strays: Any
) -> dict[str, Any]:
    place = folder(course, "submitted", lab, student)
    if not place.exists():
        attention = _misplaced(strays) if strays else "nothing submitted"
        if submission and ledger.has_your_marks(submission):
            attention += "; your marks for earlier work are kept (see `dmlteach rename`)"
        return {"attention": attention}
    try:
        received(place)
        if not (submission and is_marked(course, book, lab, student)):
            for released in notebooks(folder(course, "release", lab)):
                read_submission(place, released)
            raise ValueError(f"run `dmlteach grade {lab}`; if you have, see grading.log")
    except ValueError as error:
        return {"attention": f"{NOT_MARKED}: {error}"}
    notes = [note for path in autograded(course, lab, student) for note in record(path)["notes"]]
    waiting = [grade for grade in ledger.grades(submission) if grade.needs_manual_grade]
    scored = [g for g in waiting if (g.manual_score, g.auto_score) != (None, None)]
    if stale := [grade.name for grade in scored if ledger.is_by_hand(grade)]:
        notes.append(f"new work or tests since you marked {', '.join(sorted(stale))}: review them")
    if over := [g.name for g in ledger.grades(submission) if (g.manual_score or 0) > g.max_score]:
        names = ", ".join(sorted(over))
        return {"attention": f"{NOT_MARKED}: you gave {names} more than it is now worth"}
    if submission.total_seconds_late:
        notes.append(f"late by {timedelta(seconds=round(submission.total_seconds_late))}")
    elif origin(place).get("late") and not submission.extension:
        notes.append(f"Canvas calls it late, but its {TIMESTAMP} and the due date do not")
    elif submission.duedate and not submission.timestamp:
        notes.append(f"no {TIMESTAMP}, so it counts as on time")
    if namesake := _namesake(place):
        notes.append(f"matched by name alone, which {namesake} shares: check whose work it is")
    penalty = submission.late_submission_penalty
    scores = submission.score, penalty, max(0.0, submission.score - penalty)
    values = [*scores, submission.timestamp, len(waiting) - len(stale), "; ".join(notes)]
    return dict(zip([*_SCORES, "timestamp", "to_mark", "attention"], values, strict=True))


def _namesake(place: Path) -> str | None:
    """Return a student who may be the one that Moodle's name joined to this id's other labs."""
    sender, own = origin(place), place.parent
    is_by_name = sender.get("platform") == "Moodle" and not own.name.endswith(sender["platform_id"])
    if not is_by_name or len(list(own.glob("*/"))) < 2:
        return None
    others = (other for other in sorted(own.parent.glob("*/*/")) if other.parent != own)
    return next((o.parent.name for o in others if origin(o).get("name") == sender["name"]), None)
