"""``dmlteach due``, ``extend`` and ``rename``: what a lecturer enters, besides marks."""

import os
import warnings
from datetime import timedelta

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory

from dmlteach._course import ledger, spreadsheet
from dmlteach._course.collect import safe_name
from dmlteach._course.course import open_course, released_lab
from dmlteach._course.dates import parse_time
from dmlteach._course.submission import folder
from dmlteach._support.validation import check_number


def set_due_date(lab: str, when: str) -> None:
    course, time = open_course(lab), None if when == "none" else parse_time(when)
    with Gradebook(course.db_url, course.course_id) as book:
        assignment = released_lab(course, book, lab)
        if not time and (extended := [s.student_id for s in assignment.submissions if s.extension]):
            raise ValueError(f"First give 0 days with `dmlteach extend` to {', '.join(extended)}.")
        assignment.duedate = time
        book.db.commit()
    spreadsheet.refresh(course)
    print(f"{lab} is due at {time} UTC." if time else f"{lab} has no due date.", _next(lab))


def extend(lab: str, student: str, days: float) -> None:
    check_number("DAYS", days, or_equal=True, at_most=1000)
    course = open_course(lab)
    with Gradebook(course.db_url, course.course_id) as book:
        if not released_lab(course, book, lab).duedate and days:
            raise ValueError(f"{lab} has no due date. Set one with `dmlteach due`.")
        _require_student(course, book, student)
        book.update_or_create_student(student)
        with warnings.catch_warnings(action="ignore"):  # SQLAlchemy's, about nbgrader's own code
            submission = book.update_or_create_submission(lab, student)
        submission.extension = timedelta(days=days) or None
        book.db.commit()
        due = submission.duedate
    spreadsheet.refresh(course)
    print(f"For {student}, {lab} is due at {due} UTC." if due else "It is removed.", _next(lab))


def rename(old: str, new: str) -> None:
    """Move a student's work, marks and extensions to another id, which may have other labs."""
    course = open_course()
    if new != safe_name(new) or new == old:
        raise ValueError(f"{new!r} cannot be the new id. Choose one that a folder may have.")
    with Gradebook(course.db_url, course.course_id) as book:
        ledger.settle(course, book)
        _require_student(course, book, old)
        places = folder(course, "submitted", ".", old).glob("*")
        moves = {place: folder(course, "submitted", place.name, new) for place in places}
        clashes = [place.name for place, to in moves.items() if to.exists()]
        twice = sorted(_entered(book, old) & _entered(book, new))
        if clashes := clashes or [place.name for place in moves if place.name in twice]:
            raise ValueError(
                f"Both {old} and {new} have work, marks or an extension for {clashes[0]}, so "
                "nothing is changed. Take back the extension, if that is all. Otherwise: "
                f"Copy the work that should count into {new}'s folder, and withdraw {old}'s."
            )
        _move_marks(course, book, old, new)
    for place, target in moves.items():
        os.renames(place, target)
    spreadsheet.refresh(course)
    print(f"{old} is now {new}.", _next("LAB"))
    if twice:
        print(f"In {', '.join(twice)}, {new}'s marks and extension count. {old} keeps its own.")


def _move_marks(course: CourseDirectory, book: Gradebook, old: str, new: str) -> None:
    before, after = map(book.update_or_create_student, (old, new))
    reviewed, theirs = ledger.read_reviewed(), _entered(book, new)
    for submission in [s for s in before.submissions if s.name not in theirs]:
        lab = submission.name
        if lab in [s.name for s in after.submissions]:
            book.remove_submission(lab, new)
        submission.student = after
        reviewed.setdefault(new, {})[lab] = reviewed.get(old, {}).pop(lab, {})
        for grade in ledger.grades(submission):  # until the work is seen to be the same
            grade.needs_manual_grade |= ledger.is_by_hand(grade)
        ledger.discard(folder(course, "autograded", lab, new))
    for detail in ("first_name", "last_name", "email", "lms_user_id"):
        setattr(after, detail, getattr(after, detail) or getattr(before, detail))
    book.db.commit()
    if not _entered(book, old):
        book.remove_student(old)
    ledger.write_reviewed(reviewed)
    for step in ("autograded", "feedback"):
        for made in list(folder(course, step, ".", old).glob("*/")):
            ledger.discard(made)


def _entered(book: Gradebook, student: str) -> set[str]:
    """Return the labs for which the lecturer has given this student marks or time."""
    submissions = (s for known in book.students if known.id == student for s in known.submissions)
    return {s.name for s in submissions if ledger.has_your_marks(s) or s.extension}


def _require_student(course: CourseDirectory, book: Gradebook, student: str) -> None:
    if student not in {*spreadsheet.students(course), *(known.id for known in book.students)}:
        raise ValueError(
            f"No student has the id {student!r}: see grades.csv. A student has one from their "
            "first submission on."
        )


def _next(lab: str) -> str:
    return f"Run `dmlteach grade {lab}` to bring the marks and the feedback up to date."
