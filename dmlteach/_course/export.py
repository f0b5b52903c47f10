"""``dmlteach export``: fill in the platform's own sheet, and zip the feedback for upload."""

import io
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook

from dmlteach._course import feedback, grade, spreadsheet
from dmlteach._course.attempts import Record
from dmlteach._course.course import open_course, released_lab
from dmlteach._course.download import CANVAS, MOODLE
from dmlteach._course.identity import spellings
from dmlteach._course.platform_sheets import Sheet, read_sheet
from dmlteach._course.spreadsheet import State
from dmlteach._course.submission import autograded, folder
from dmlteach._support.writing import write_whole

Row = dict[str, Any]  # of grades.csv
_NEXT = {
    MOODLE: "In Moodle, upload marks.csv first, as the grading worksheet, and then feedback.zip.",
    CANVAS: "In Canvas, import marks.csv in Grades, and re-upload feedback.zip in the assignment.",
}
_HELD, _NO_FEEDBACK, _CHECK = "No mark yet", "A mark, but no feedback", "Exported, but have a look"
_ONLY_HERE, _ONLY_THERE = "Only in the course", "Only in the sheet"
_NO_ROW = (
    "A student needs a row with their number and their name. If names have changed, collect a "
    "fresh download, or add --by-number. For group work in Canvas, enter the marks from grades.csv."
)


def export(lab: str, path: Path, heading: str | None, by_number: bool) -> int:
    """Return 1 if some student's work gets no mark or no feedback, and otherwise 0."""
    course, target = open_course(lab), Path("export", lab)
    with Gradebook(course.db_url, course.course_id) as book:
        out_of = released_lab(course, book, lab).max_score
    if path.resolve() == (target / "marks.csv").resolve():
        raise ValueError(f"{path} is what this command writes. Name the platform's own sheet.")
    sheet, record = read_sheet(path, lab, heading), Record(course, lab)
    table = {r["student_id"]: r for r in spreadsheet.refresh(course) if r["assignment"] == lab}
    table = {student: row for student, row in table.items() if row["state"] is not State.ABSENT}
    if not (rows := _match(sheet, table, record, by_number)):
        raise ValueError(
            f"None of the {len(table)} students with work for {lab} is in {path}, so nothing is "
            f"written. Is it the sheet of this assignment? {_NO_ROW}"
        )
    grade.write_pages(course, list(table.values()), jobs=None)

    marks, files, lists = dict[int, float](), dict[str, bytes](), defaultdict[str, list[str]](list)
    for n, student in rows.items():
        row, sender = table[student], record.sender(student)
        if reason := _wait(row) or sheet.refusal(n):
            lists[_HELD].append(f"{sheet.label(n)}: {reason}")
            continue
        marks[n], notes = _mark(sheet, n, row)
        if not sender or sender.download.source != sheet.platform:
            notes.append(f"matched to {student} by name, as that work is not from {sheet.platform}")
        lists[_CHECK] += [f"{sheet.label(n)}: {note}" for note in notes]
        try:
            files |= dict(_feedback(record, student, sheet.platform, sheet.ids[n]))
        except ValueError as error:
            lists[_NO_FEEDBACK].append(f"{sheet.label(n)}: {error}")
    lists[_ONLY_THERE] = [sheet.label(n) for n in sheet.ids if n not in rows]
    if unmatched := sorted(table.keys() - rows.values()):
        lists[_ONLY_HERE] = [*unmatched, _NO_ROW]

    (target / "feedback.zip").unlink(missing_ok=True)  # never old feedback beside new marks
    write_whole(target / "marks.csv", sheet.to_csv(marks), replace=True)
    write_whole(target / "feedback.zip", _zipped(files), replace=True)
    print(f"Marks in {target / 'marks.csv'}, under {sheet.header[sheet.column]!r}: {len(marks)}.")
    if sheet.maximum not in (None, out_of):
        print(f"They are scaled from the lab's {out_of:g} to {sheet.platform}'s {sheet.maximum:g}.")
    print(f"Files in {target / 'feedback.zip'}: {len(files)}.")
    for title in (_HELD, _NO_FEEDBACK, _CHECK, _ONLY_HERE, _ONLY_THERE):
        if lists[title]:
            print(f"{title}:", *lists[title], sep="\n  ")
    print(_NEXT[sheet.platform])
    return int(bool(lists[_HELD] or lists[_NO_FEEDBACK] or unmatched))


def _match(sheet: Sheet, table: dict[str, Row], record: Record, by_number: bool) -> dict[int, str]:
    """Return the student of each row. A row that two students would share goes to neither."""
    senders = {student: record.sender(student) for student in table}
    theirs = {id: s.work for id, s in senders.items() if s and s.download.source == sheet.platform}
    rows = sheet.match(theirs, by_number)
    if theirs and not rows:
        return {}
    names = {n: spellings(sheet.name(n)) for n in sheet.ids}
    for student in table.keys() - theirs.keys():  # as when it came by e-mail
        listed = filter(None, map(table[student].get, ("first_name", "last_name")))
        own = spellings(" ".join(listed) or student)
        if len(found := [n for n in names if own & names[n]]) == 1:
            rows[student] = found
    claims = Counter(n for own in rows.values() for n in own)
    return dict(sorted((n, id) for id, own in rows.items() for n in own if claims[n] == 1))


def _wait(row: Row) -> str:
    """Return what a row's mark waits for, if anything."""
    if row.get("to_mark"):
        return f"written answers wait for you ({row['to_mark']})"
    return "" if row["state"] is State.FINAL else row["attention"]


def _mark(sheet: Sheet, n: int, row: Row) -> tuple[float, list[str]]:
    """Return the mark on the platform's scale, and what the lecturer should know of it."""
    mark, notes = row["score"], [row["attention"]] if row["attention"] else []
    if sheet.maximum and row["max_score"]:
        mark *= sheet.maximum / row["max_score"]
        if sheet.platform == MOODLE and round(mark, 2) > sheet.maximum:
            notes.append(
                f"{mark:g} is cut to {sheet.maximum:g}, as Moodle passes over a higher grade"
            )
            mark = sheet.maximum
    if (status := sheet.cell(n, "Status")).startswith(("Draft", "No submission", "Reopened")):
        notes.append(f"Moodle's status is {status!r}")
    return mark, notes


def _feedback(record: Record, student: str, platform: str, id: str) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each of a student's feedback files.

    A name holds the ``id`` of the sheet's row, and never the student's name, which may mislead.
    """
    course, lab, sender = record.course, record.lab, record.sender(student)
    pages, paths = folder(course, "feedback", lab, student), autograded(course, lab, student)
    if platform == MOODLE:
        if not (pages / feedback.STAMP).exists():
            raise ValueError("the page could not be written: see grading.log")
        for path in paths:
            name = "feedback" if len(paths) == 1 else path.stem
            page = (pages / f"{path.stem}.html").read_bytes()
            yield f"Participant_{id}_assignsubmission_file_{name}.html", page
        return
    # Use the number of the student's latest notebook: Canvas attaches a feedback file to one of
    # their current uploads, and gives it that upload's name.
    is_from_canvas = sender and sender.download.source == CANVAS and sender.download.digest
    if not (sender and is_from_canvas and sender.work.notebooks):
        raise ValueError("no notebook is known on Canvas. Collect again, or send them their page")
    with Gradebook(course.db_url, course.course_id) as book:
        for path in paths:
            content = feedback.marked_notebook(path, book.find_submission(lab, student))
            yield f"feedback_{id}_{max(sender.work.notebooks.values())}_{path.name}", content


def _zipped(files: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
