"""Bring nbgrader's gradebook into line with what is in the course now.

nbgrader stores a time, a penalty and a request for review when it marks, and never looks again.
Here each is worked out afresh, so that the order in which things happened leaves no trace.
"""

import contextlib
import json
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import AssignLatePenalties, SaveAutoGrades
from nbgrader.utils import compute_checksum, is_grade, is_locked, rmtree

from dmlteach._course.dates import received
from dmlteach._course.submission import (
    autograded,
    digest,
    folder,
    grade_id,
    is_marked,
    origin,
    record,
)
from dmlteach._support.writing import write_whole

#: For each student, lab and mark given by hand, a hash of the work for which it was given.
#: Beside them, under a key that no check can have, is who sent that work.
REVIEWED, SENDER = Path("reviewed.json"), "sent by"


class SaveForReview(SaveAutoGrades):
    """On marking again, nbgrader asks for a review of your marks, but not of your extra credit."""

    def preprocess_cell(self, cell: Any, resources: Any, index: int) -> Any:
        saved = super().preprocess_cell(cell, resources, index)
        if is_grade(cell):
            names = grade_id(cell), self.notebook_id, self.assignment_id, self.student_id
            grade = self.gradebook.find_grade(*names)
            grade.needs_manual_grade |= is_by_hand(grade)
            self.gradebook.db.commit()
        return saved


def settle(course: CourseDirectory, book: Gradebook) -> None:
    reviewed = read_reviewed()
    for lab in book.assignments:
        for submission in list(lab.submissions):
            student = submission.student_id
            if submission.extension and not lab.duedate:
                raise ValueError(
                    f"{student} has an extension, but {lab.name} has no due date. Set one with "
                    f"`dmlteach due`, or give 0 days with `dmlteach extend`."
                )
            notes = reviewed.setdefault(student, {}).setdefault(lab.name, {})
            _review(course, submission, notes)
            place = folder(course, "submitted", lab.name, student)
            if sender := origin(place):
                notes[SENDER] = sender
            with contextlib.suppress(ValueError):  # the sheet names the file
                submission.timestamp = received(place)
            _penalise(course, submission)
            book.db.commit()
            if not is_marked(course, book, lab.name, student):
                discard(folder(course, "feedback", lab.name, student))
            if not place.exists():
                _withdraw(course, book, submission)
    write_reviewed(reviewed)


def grades(submission: Any) -> list[Any]:
    return [grade for notebook in submission.notebooks for grade in notebook.grades]


def is_by_hand(grade: Any) -> bool:
    return grade.manual_score is not None or bool(grade.extra_credit)


def has_your_marks(submission: Any) -> bool:
    comments = (c.manual_comment for notebook in submission.notebooks for c in notebook.comments)
    return any(map(is_by_hand, grades(submission))) or any(comments)


def read_reviewed() -> dict[str, Any]:
    try:
        return dict(json.loads(REVIEWED.read_bytes())) if REVIEWED.exists() else {}
    except (ValueError, TypeError):
        raise ValueError(f"{REVIEWED} is damaged. Delete it: it holds no marks.") from None


def write_reviewed(reviewed: dict[str, Any]) -> None:
    kept = {student: labs for student, labs in reviewed.items() if any(labs.values())}
    if kept or REVIEWED.exists():
        write_whole(REVIEWED, json.dumps(kept, indent=1, sort_keys=True).encode(), replace=True)


def discard(made: Path) -> None:
    """Remove a folder that `dmlteach grade` can make again."""
    if made.exists():
        rmtree(str(made))
        with contextlib.suppress(OSError):  # unless it has other labs
            made.parent.rmdir()


def _review(course: CourseDirectory, submission: Any, reviewed: dict[str, str]) -> None:
    """A mark stands for the work and the test's result that were shown when it was given."""
    paths = autograded(course, submission.name, submission.student_id)
    cells = [cell for path in paths for cell in nbformat.read(path, 4).cells]
    own = [cell for cell in cells if cell.source.strip() and not _is_the_labs(cell)]
    written = {json.dumps([c.source, c.get("attachments") or {}], sort_keys=True) for c in own}
    beside = [record(path).get("beside") for path in paths]
    work = digest({"work": json.dumps([sorted(written), beside]).encode()})
    points = {grade_id(cell): cell.metadata.nbgrader.points for cell in cells if is_grade(cell)}
    for grade in grades(submission) if paths else ():
        if is_by_hand(grade):
            shown = f"{work} {grade.auto_score} of {points.get(grade.name)}"
            if not grade.needs_manual_grade:
                reviewed[grade.name] = shown
            grade.needs_manual_grade = reviewed.get(grade.name) != shown


def _is_the_labs(cell: Any) -> bool:
    checksum = cell.metadata.get("nbgrader", {}).get("checksum")
    return is_locked(cell) or bool(checksum and checksum == compute_checksum(cell))


def _penalise(course: CourseDirectory, submission: Any) -> None:
    rule = AssignLatePenalties(parent=course).plugin_class(parent=course)
    for notebook in submission.notebooks:
        penalty, late = None, submission.total_seconds_late
        if late > 0:
            penalty = rule.late_submission_penalty(submission.student_id, notebook.score, late)
        notebook.late_submission_penalty = penalty and min(max(penalty, 0), notebook.score)


def _withdraw(course: CourseDirectory, book: Gradebook, submission: Any) -> None:
    """Forget a submission that is gone, but for what the lecturer has entered."""
    student, lab = submission.student, submission.name
    discard(folder(course, "autograded", lab, student.id))
    if not (has_your_marks(submission) or submission.extension):
        book.remove_submission(lab, student.id)
        details = student.first_name, student.last_name, student.email, student.lms_user_id
        if not (student.submissions or any(details)):
            book.remove_student(student.id)
