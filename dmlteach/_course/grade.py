"""``dmlteach grade``: mark what is new or changed, and bring the feedback and marks up to date."""

from typing import Any

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory

from dmlteach._course import feedback, ledger, roster, spreadsheet, workers
from dmlteach._course.course import open_course, released_lab
from dmlteach._course.spreadsheet import State
from dmlteach._course.submission import folder, is_marked, notebooks
from dmlteach._support.validation import check_number


def grade(lab: str, force: bool = False, jobs: int | None = None) -> int:
    """Return 1 if a submission could not be marked or a page not written, and otherwise 0."""
    if jobs is not None:
        check_number("--jobs", jobs, at_most=1000)
    course = open_course(lab)
    with Gradebook(course.db_url, course.course_id) as book:
        released_lab(course, book, lab)
    roster.join_class_list(course)
    names = spreadsheet.students(course, lab)
    with Gradebook(course.db_url, course.course_id) as book:
        due = [student for student in names if force or not is_marked(course, book, lab, student)]
    if due:
        spreadsheet.refresh(course)  # so that an interruption leaves no stale score in grades.csv
    for student in due:
        ledger.discard(folder(course, "feedback", lab, student))
    workers.run(workers.mark, course, [(lab, student) for student in due], jobs, f"Marking {lab}")
    table = spreadsheet.refresh(course)
    written = write_pages(course, table, jobs)

    others = {row["assignment"] for row in table if row["state"] is State.UNGRADED} - {lab}
    table = [row for row in table if row["assignment"] in (lab, "")]
    n_marked = sum("score" in row for row in table)
    print(f"Code is marked in {n_marked} of {len(names)} submissions; {len(due)} new or changed.")
    if not names:
        print(f"Run `dmlteach collect`, or put each notebook in submitted/STUDENT/{lab}/.")
    if course.student_id_exclude:
        print(f"Left out by student_id_exclude: {course.student_id_exclude}.")
    print("grades.csv is written.", f"So is {lab}'s feedback." if written else "See grading.log.")
    if others:
        print(f"Work for {', '.join(sorted(others))} has no score until you grade that too.")
    if waiting := sum(row.get("to_mark", 0) for row in table):
        print(f"Written answers to mark in Formgrader: {waiting}. Until then they count as 0.")
    flagged = {f"\n  {row['student_id']}: {row['attention']}" for row in table if row["attention"]}
    print(f"Rows that need your attention: {len(flagged)}.", *sorted(flagged), sep="")
    is_left = any(row["state"] in (State.UNREADABLE, State.UNGRADED) for row in table)
    return int(is_left or not written or not names)


def write_pages(course: CourseDirectory, table: list[dict[str, Any]], jobs: int | None) -> bool:
    """Write the pages that are missing, in any lab. `spreadsheet.refresh` has removed the stale."""
    missing = []
    for lab, student in ((row["assignment"], row["student_id"]) for row in table if "score" in row):
        place = folder(course, "feedback", lab, student)
        pages = [f"{path.stem}.html" for path in notebooks(folder(course, "release", lab))]
        if not all((place / name).exists() for name in [feedback.STAMP, *pages]):
            missing.append((lab, student))
    return workers.run(workers.write_page, course, missing, jobs, "Writing feedback")
