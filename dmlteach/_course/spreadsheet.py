"""``grades.csv``: a row for each student and lab, from what is in the course now."""

import csv
import io
import re
from collections.abc import Iterator
from datetime import timedelta
from enum import Enum, auto
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory

from dmlteach._course import attempts, feedback, ledger
from dmlteach._course.attempts import Date, Record
from dmlteach._course.submission import (
    autograded,
    files_in,
    folder,
    is_marked,
    notebooks,
    read_reviewed,
    read_submission,
    record,
)
from dmlteach._support.writing import write_whole


class State(Enum):
    """How far a row has got. The commands read this, and the file does not hold it."""

    ABSENT = auto()
    UNREADABLE = auto()  # or anything else that the lecturer must mend
    UNGRADED = auto()
    WAITING = auto()  # for a mark by hand, or for a review of one
    FINAL = auto()


_NAMES = ["student_id", "last_name", "first_name", "email"]
_SCORES = ["raw_score", "late_submission_penalty", "score"]
_COLUMNS = ["assignment", "duedate", "timestamp", *_NAMES, *_SCORES, "max_score"]
_COLUMNS += ["to_mark", "attention", "name", "platform_id"]
# What a spreadsheet would take for a formula, or rewrite as a number or a date.
_NOT_TEXT = re.compile(r"\s*[-=+@]|(?![1-9]\d{0,14}$)\d[-+\d.,/:eE ]*$")


def refresh(course: CourseDirectory) -> list[dict[str, Any]]:
    """Write the sheet anew, and return its rows. Changed work has no score until it is marked."""
    with Gradebook(course.db_url, course.course_id) as book:
        records = attempts.records(course)
        table = list(_rows(course, book, records, ledger.settle(course, book, records)))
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


def _rows(
    course: CourseDirectory, book: Gradebook, records: dict[str, Record], dates: ledger.Dates
) -> Iterator[dict[str, Any]]:
    reviewed = read_reviewed()
    listed = [s for s in book.students if ledger.is_on_class_list(s, reviewed.get(s.id, {}))]
    known = {s.id: {key: getattr(s, key) for key in _NAMES[1:]} for s in listed}
    ids = {*(s.id for s in book.students), *students(course)}
    ids.update(*(r.students() for r in records.values()))
    senders = {id: {lab: s for lab, r in records.items() if (s := r.sender(id))} for id in ids}
    labs = sorted(book.assignments, key=lambda lab: lab.name)
    strays = _strays(course, [lab.name for lab in labs])
    for lab in labs:
        submissions = {submission.student_id: submission for submission in lab.submissions}
        for id in sorted(ids - {*_excluded(course)}):
            submission, sender = submissions.get(id), senders[id].get(lab.name)
            named = sender or next(iter(senders[id].values()), None)
            if folder(course, "submitted", lab.name, id).exists():
                marks = _marks(course, book, lab.name, id, submission, dates.get((lab.name, id)))
            else:
                marks = _no_work(submission, is_withdrawn=bool(sender), strays=strays.get(id))
            feedback.discard_if_stale(
                course, lab.name, id, submission if "score" in marks else None
            )
            yield {
                "assignment": lab.name,
                "duedate": (submission or lab).duedate,
                "max_score": lab.max_score,
                "student_id": id,
                "name": named and named.work.name,
                "platform_id": sender and sender.work.platform_id,
                **known.get(id, {}),
                **marks,
            }
    for id, paths in strays.items():
        yield {"assignment": "", "student_id": id, **_not_marked(_misplaced(paths))}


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
    return f"move {', '.join(paths)} to submitted/STUDENT/LAB/, for a released LAB"


def _not_marked(reason: object, state: State = State.UNREADABLE) -> dict[str, Any]:
    return {"state": state, "attention": f"NOT MARKED: {reason}"}


def _no_work(submission: Any, is_withdrawn: bool, strays: list[str] | None) -> dict[str, Any]:
    row = {"state": State.ABSENT, "attention": "withdrawn" if is_withdrawn else "nothing submitted"}
    row = _not_marked(_misplaced(strays)) if strays else row
    if submission and ledger.has_your_marks(submission):
        kept = "your marks for earlier work are kept (see `dmlteach rename`)"
        row["attention"] = f"{row['attention']}; {kept}"
    return row


def _marks(
    course: CourseDirectory,
    book: Gradebook,
    lab: str,
    student: str,
    submission: Any,
    date: Date | ValueError | None,
) -> dict[str, Any]:
    """Return a submission's part of its row: state, scores and notes, or why it is not marked."""
    if isinstance(date, ValueError):
        return _not_marked(date)
    if not (date and is_marked(course, book, lab, student)):
        try:
            for released in notebooks(folder(course, "release", lab)):
                read_submission(folder(course, "submitted", lab, student), released)
        except ValueError as error:
            return _not_marked(error)
        reason = f"run `dmlteach grade {lab}`; if you have, see grading.log"
        return _not_marked(reason, State.UNGRADED)
    if over := [g.name for g in ledger.grades(submission) if (g.manual_score or 0) > g.max_score]:
        return _not_marked(f"you gave {', '.join(sorted(over))} more than it is now worth")
    notes = [note for path in autograded(course, lab, student) for note in record(path)["notes"]]
    waiting = [grade for grade in ledger.grades(submission) if grade.needs_manual_grade]
    scored = [g for g in waiting if (g.manual_score, g.auto_score) != (None, None)]
    if stale := [grade.name for grade in scored if ledger.is_by_hand(grade)]:
        names = ", ".join(sorted(stale))
        notes.append(f"new work or tests since you marked {names}: review them in Formgrader")
    if seconds := submission.total_seconds_late:
        delay = timedelta(seconds=round(seconds))
        notes.append(f"late by {delay}" if date.is_exact else f"late by at least {delay}")
    if date.doubt:
        notes.append(date.doubt)
    penalty = submission.late_submission_penalty
    scores = submission.score, penalty, max(0.0, submission.score - penalty)
    return dict(zip(_SCORES, scores, strict=True)) | {
        "timestamp": submission.timestamp,
        "to_mark": len(waiting) - len(stale),
        "attention": "; ".join(notes),
        "state": State.WAITING if waiting else State.FINAL,
    }
