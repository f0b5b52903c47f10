"""Bring nbgrader's gradebook into line with what is in the course now.

nbgrader stores a time, a penalty and a request for review when it marks, and never looks again.
Here each is worked out afresh, so that the order in which things happened leaves no trace.
"""

import contextlib
import json
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import AssignLatePenalties, SaveAutoGrades
from nbgrader.utils import compute_checksum, is_grade, is_locked, rmtree

from dmlteach._course import identity
from dmlteach._course.attempts import Date, Record
from dmlteach._course.dates import TIMESTAMP, timestamp_text
from dmlteach._course.submission import (
    REVIEWED,
    autograded,
    cells_of,
    digest,
    folder,
    grade_id,
    read_reviewed,
    record,
)
from dmlteach._support.writing import write_whole

# Extra keys in reviewed.json. Each has a space, so that it cannot be a cell's id.
_DATED_BY, _CALLED = "dated by", "known as"

Dates = dict[tuple[str, str], Date | ValueError]  # by lab and student


class SaveForReview(SaveAutoGrades):
    """Save the automatic marks, and flag for review each mark that was given by hand.

    nbgrader's own class flags a manual score, but not extra credit.
    """

    def preprocess_cell(self, cell: Any, resources: Any, index: int) -> Any:
        saved = super().preprocess_cell(cell, resources, index)
        if is_grade(cell):
            names = grade_id(cell), self.notebook_id, self.assignment_id, self.student_id
            grade = self.gradebook.find_grade(*names)
            grade.needs_manual_grade |= is_by_hand(grade)
            self.gradebook.db.commit()
        return saved


def settle(course: CourseDirectory, book: Gradebook, records: dict[str, Record]) -> Dates:
    """Update the gradebook's review flags, dates, penalties, withdrawals and students' names.

    Return the date of each submission that is in submitted/, or the error that leaves it undated.
    """
    reviewed, dates = read_reviewed(), Dates()
    for lab in book.assignments:
        attempts = records.get(lab.name) or Record(course, lab.name)
        for submission in list(lab.submissions):
            student = submission.student_id
            if submission.extension and not lab.duedate:
                raise ValueError(
                    f"{student} has an extension, but {lab.name} has no due date. Set one with "
                    f"`dmlteach due`, or give 0 days with `dmlteach extend`."
                )
            notes = reviewed.setdefault(student, {}).setdefault(lab.name, {})
            _review(course, submission, notes)
            if attempts.place(student).exists():
                dates[lab.name, student] = _date(attempts, submission, notes)
                _penalise(course, submission)
            else:
                _withdraw(course, book, submission)
    for student in book.students:
        _name(book, student, records, reviewed.setdefault(student.id, {}))
    book.db.commit()
    write_reviewed(reviewed)
    return dates


def grades(submission: Any) -> list[Any]:
    return [grade for notebook in submission.notebooks for grade in notebook.grades]


def is_by_hand(grade: Any) -> bool:
    return grade.manual_score is not None or bool(grade.extra_credit)


def has_your_marks(submission: Any) -> bool:
    comments = (c.manual_comment for notebook in submission.notebooks for c in notebook.comments)
    return any(map(is_by_hand, grades(submission))) or any(comments)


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
    """Flag each mark given by hand if the work, the test's score or the maximum has since changed.

    ``reviewed`` holds those three for each mark, and is updated for marks that are not flagged.
    """
    paths = autograded(course, submission.name, submission.student_id)
    if any(marked and "fingerprint" not in marked for marked in map(record, paths)):
        return  # The marking was cut short, so nobody has been shown this work.
    cells = [cell for path in paths for cell in cells_of(path)]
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
    """Return whether a cell is locked, or is unchanged since the lab's release."""
    checksum = cell.metadata.get("nbgrader", {}).get("checksum")
    return is_locked(cell) or bool(checksum and checksum == compute_checksum(cell))


def _date(attempts: Record, submission: Any, notes: dict[str, str]) -> Date | ValueError:
    """Set the submission's timestamp. Return its date, or the error from reading its time."""
    text = timestamp_text(attempts.place(submission.student_id))
    was_read, notes[_DATED_BY] = notes.get(_DATED_BY, text) == text, text
    try:
        date = attempts.date(
            submission.student_id, submission.assignment.duedate, submission.extension
        )
    except ValueError as error:
        if not (was_read and submission.timestamp):
            submission.timestamp = None
            return error
        # Keep the stored time: the file is unchanged, and an earlier release could read its form.
        date = Date(submission.timestamp, doubt=f"its {TIMESTAMP} is as it was read before")
    submission.timestamp = date.time
    return date


def _penalise(course: CourseDirectory, submission: Any) -> None:
    rule = AssignLatePenalties(parent=course).plugin_class(parent=course)
    for notebook in submission.notebooks:
        penalty, late = None, submission.total_seconds_late
        if late > 0:
            penalty = rule.late_submission_penalty(submission.student_id, notebook.score, late)
        notebook.late_submission_penalty = penalty and min(max(penalty, 0), notebook.score)


def _withdraw(course: CourseDirectory, book: Gradebook, submission: Any) -> None:
    """Delete a withdrawn submission's autograded and feedback folders, and its gradebook entry.

    The entry stays if it has the lecturer's marks or comments, or an extension.
    """
    student, lab = submission.student, submission.name
    submission.timestamp = None
    for step in ("autograded", "feedback"):
        discard(folder(course, step, lab, student.id))
    if not (has_your_marks(submission) or submission.extension):
        book.remove_submission(lab, student.id)
        _remove_if_unknown(book, student)


def _remove_if_unknown(book: Gradebook, student: Any) -> None:
    details = student.first_name, student.last_name, student.email, student.lms_user_id
    if not (student.submissions or any(details)):
        book.remove_student(student.id)


def _name(book: Gradebook, student: Any, records: dict[str, Record], notes: dict[str, Any]) -> None:
    """Give Formgrader the platform's name for a student, unless a class list has given one."""
    if is_on_class_list(student, notes) and (student.first_name or student.last_name):
        return
    sent = identity.sent_by(student.id, records)
    # Of a student's names, prefer one in several words to Canvas's, or to that of blind marking.
    name = max((work.name for work in reversed(sent)), key=lambda name: " " in name, default="")
    if name:
        student.first_name, _, student.last_name = name.rpartition(" ")
        notes[_CALLED] = {"name": name}
    elif notes.pop(_CALLED, None):  # the download was undone
        student.first_name = student.last_name = None
        _remove_if_unknown(book, student)


def is_on_class_list(student: Any, notes: dict[str, Any]) -> bool:
    """Return whether a student has an e-mail, an LMS id, or a name that `_name` did not set."""
    has_name = student.first_name or student.last_name
    is_ours = notes.get(_CALLED, {}).get("name") == identity.full_name(student)
    return bool(student.email or student.lms_user_id or (has_name and not is_ours))
