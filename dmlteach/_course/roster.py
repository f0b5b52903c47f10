"""``dmlteach due``, ``extend`` and ``rename``: what a lecturer enters, besides marks."""

import os
import warnings
from collections import Counter
from datetime import timedelta
from pathlib import Path

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory

from dmlteach._course import attempts, identity, ledger, spreadsheet
from dmlteach._course.attempts import Record
from dmlteach._course.course import open_course, released_lab
from dmlteach._course.dates import parse_time
from dmlteach._course.identity import safe_name, spellings
from dmlteach._course.submission import folder, read_reviewed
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
        if student not in _known(course, book, attempts.records(course)):
            if student != safe_name(student) or not days:
                raise ValueError(f"No student has the id {student!r}: see grades.csv.")
            print(f"Nobody has the id {student} yet. The extension waits for work from that name.")
        book.update_or_create_student(student)
        with warnings.catch_warnings(action="ignore"):  # SQLAlchemy's, about nbgrader's own code
            submission = book.update_or_create_submission(lab, student)
        submission.extension = timedelta(days=days) or None
        book.db.commit()
        due = submission.duedate
    spreadsheet.refresh(course)
    print(f"For {student}, {lab} is due at {due} UTC." if due else "It is removed.", _next(lab))


def rename(old: str, new: str, only: str | None = None) -> None:
    """Move a student's work, marks and extensions to another id, which may have other labs."""
    course = open_course(only)
    if new != safe_name(new) or new == old:
        raise ValueError(f"{new!r} cannot be the new id. Choose one that a folder may have.")
    twice = _rename(course, old, new, only)
    spreadsheet.refresh(course)
    print(f"{f'In {only}, ' if only else ''}{old} is now {new}.", _next(only or "LAB"))
    if twice:
        print(f"In {', '.join(twice)}, {new}'s marks and extension count. {old} keeps its own.")


def join_class_list(course: CourseDirectory) -> None:
    """Rename each sender to the id with their name in a class list or an extension, if unique."""
    records, reviewed = attempts.records(course), read_reviewed()
    sent = {id: identity.sent_by(id, records) for r in records.values() for id in r.students()}
    with Gradebook(course.db_url, course.course_id) as book:
        listed = {
            s.id: spellings(identity.full_name(s))
            for s in book.students
            if not sent.get(s.id) or ledger.is_on_class_list(s, reviewed.get(s.id, {}))
        }
    with_work = {*spreadsheet.students(course), *sent}
    names = {id: {identity.letters(work.name) for work in sent[id]} for id in sent}
    pairs = [(old, new) for old in names for new in listed if names[old] & listed[new]]
    n_pairs = Counter(id for pair in pairs for id in pair)
    for old, new in sorted(pairs):
        is_unique = n_pairs[old] == n_pairs[new] == 1 and new == safe_name(new)
        if is_unique and new not in with_work and identity.is_our_id(old, sent[old]):
            _rename(course, old, new)
            print(f"{old} is now {new}, the id that you have for that student.")


def _rename(course: CourseDirectory, old: str, new: str, only: str | None = None) -> list[str]:
    """Move ``old``'s work and marks to ``new``, in every lab or in ``only``.

    Return the labs in which ``old`` keeps its marks, because both ids have marks or an extension.
    """
    records = attempts.records(course)
    with Gradebook(course.db_url, course.course_id) as book:
        ledger.settle(course, book, records)
        if old not in _known(course, book, records):
            raise ValueError(f"No student has the id {old!r}: see grades.csv.")
        places = folder(course, "submitted", ".", old).glob(only or "*")
        moves = {place: folder(course, "submitted", place.name, new) for place in places}
        clashes = [
            place.name for place, to in moves.items() if to.exists() and not to.samefile(place)
        ]
        twice = sorted(lab for lab in _in_conflict(book, old, new) if only in (None, lab))
        if clashes := clashes or [place.name for place in moves if place.name in twice]:
            raise ValueError(
                f"Both {old} and {new} have work, marks or an extension for {clashes[0]}, so "
                "nothing is changed. Take back the extension, if that is all. Otherwise, "
                f"copy the work that should count into {new}'s folder, and withdraw {old}'s."
            )
        labs = {*records, *(lab.name for lab in book.assignments)} if only is None else {only}
        _move_marks(course, book, old, new, labs - {*twice}, is_whole=only is None)
    for place, target in moves.items():
        os.renames(place, target)
    for lab in labs & records.keys():
        _move_attempts(records[lab], old, new)
    return twice


def _move_attempts(record: Record, old: str, new: str) -> None:
    senders = filter(None, map(record.sender, (old, new)))
    if not record.sightings(old) or len({s.work.platform_id for s in senders} - {""}) > 1:
        return  # Two of the platform's ids are two people, whose attempts must not mix.
    record.rename(old, new)
    if record.place(new).exists():
        record.count_by_hand(new)
    record.save()
    for attempt in list(Path("earlier", old, record.lab).glob("*/")):
        os.renames(attempt, record.spare(new))


def _move_marks(
    course: CourseDirectory, book: Gradebook, old: str, new: str, labs: set[str], is_whole: bool
) -> None:
    before, after = map(book.update_or_create_student, (old, new))
    reviewed = read_reviewed()
    for submission in [s for s in before.submissions if s.name in labs]:
        lab = submission.name
        if other := next((s for s in after.submissions if s.name == lab), None):
            other.extension = submission.extension = submission.extension or other.extension
            if ledger.has_your_marks(other):
                book.remove_submission(lab, old)
                continue
            book.remove_submission(lab, new)
        submission.student = after
        reviewed.setdefault(new, {})[lab] = reviewed.get(old, {}).pop(lab, {})
        # Flag the marks given by hand. `ledger.settle` clears the flag if the work is the same.
        for grade in ledger.grades(submission):
            grade.needs_manual_grade |= ledger.is_by_hand(grade)
        ledger.discard(folder(course, "autograded", lab, new))
    if is_whole and ledger.is_on_class_list(before, reviewed.get(old, {})):
        if not ledger.is_on_class_list(after, reviewed.get(new, {})):
            after.first_name = after.last_name = None
        for detail in ("first_name", "last_name", "email", "lms_user_id"):
            setattr(after, detail, getattr(after, detail) or getattr(before, detail))
    book.db.commit()
    if is_whole and not before.submissions:
        book.remove_student(old)
    ledger.write_reviewed(reviewed)
    for step in ("autograded", "feedback"):
        for lab in labs:
            ledger.discard(folder(course, step, lab, old))


def _in_conflict(book: Gradebook, old: str, new: str) -> set[str]:
    """Return the labs for which the lecturer has given both ids marks, or both an extension."""
    entered = Counter[tuple[str, str]]()
    for student in (s for s in book.students if s.id in (old, new)):
        entered.update((s.name, "marks") for s in student.submissions if ledger.has_your_marks(s))
        entered.update((s.name, "time") for s in student.submissions if s.extension)
    return {lab for (lab, _), n in entered.items() if n > 1}


def _known(course: CourseDirectory, book: Gradebook, records: dict[str, Record]) -> set[str]:
    collected = (student for record in records.values() for student in record.students())
    return {*spreadsheet.students(course), *(student.id for student in book.students), *collected}


def _next(lab: str) -> str:
    return f"Run `dmlteach grade {lab}` to bring the marks and the feedback up to date."
