"""``dmlteach collect``: put a platform's download into ``submitted/``, and lose nothing."""

import json
import os
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from nbgrader.coursedir import CourseDirectory

from dmlteach._course import attempts, download, identity, roster, spreadsheet
from dmlteach._course.attempts import Download, Record, Work
from dmlteach._course.course import open_course
from dmlteach._course.dates import TIMESTAMP, parse_time
from dmlteach._course.download import CANVAS, FLAT, Upload
from dmlteach._course.identity import safe_name
from dmlteach._course.submission import (
    ORIGIN,
    content_hash,
    digest,
    folder,
    folder_digest,
    is_notebook,
    lab_cells,
    notebooks,
    origin,
    read_copy,
)
from dmlteach._support.writing import write_whole

Files = dict[str, bytes]
# Matches hidden files, but not a student's name that begins with a full stop, as that of someone
# with one name often does.
_HIDDEN = re.compile(r"(^|/)(\._|__MACOSX/|\.(?![^/]*_assignsubmission_)[^./ ])")


def collect(lab: str, path: Path, when: str | None, source: str | None) -> int:
    """Return 1 if some file could not be placed, and otherwise 0."""
    course, taken = open_course(lab), parse_time(when) if when else None
    found, unplaced = download.read(path)
    files = _visible(found)
    _refuse_another_lab(course, lab, files)
    rows = spreadsheet.refresh(course)
    record = (others := attempts.records(course)).pop(lab)
    on_canvas = (d for r in [record, *others.values()] for d in r.downloads if d.source == CANVAS)
    canvas_names = {(work.name, work.platform_id) for d in on_canvas for work in d.work.values()}
    source = source or download.layout(list(files), canvas_names)
    new, whose = Download(source, {}, taken, digest(files)), {}
    before = {student for d in record.downloads if d.digest == new.digest for student in d.work}
    record.downloads = [d for d in record.downloads if d.digest != new.digest or d.source == source]

    sent = _by_sender(course, lab, files, source, unplaced)
    existing = {*spreadsheet.students(course), *record.students()}
    ids = identity.student_ids([w for w, *_ in sent], source, record, [*others.values()], existing)
    for student, (work, named, paths) in zip(ids, sent, strict=True):
        twins = [id for id in [*existing, *ids] if id.casefold() == student.casefold()]
        if source == FLAT and (len(set(twins)) > 1 or ids.count(student) > 1):
            reason = f"it may or may not be {min(set(twins) - {student} or twins)}'s. Rename it"
            unplaced |= dict.fromkeys(paths, f"{reason} to their id exactly, or to another")
        else:
            new.work[student], whose[student] = work, named
    print(f"Read as {'a flat folder' if source == FLAT else f'a download from {source}'}.")
    if new.work:
        _take(record, new, whose, before)
    if absent := sorted({*spreadsheet.students(course, lab)} - new.work.keys()):
        print(f"Not in this download, and left as they are: {', '.join(absent)}.")
    if len(files) < len(found):
        print(f"{len(found) - len(files)} hidden files, such as checkpoints, were passed over.")
    for name, reason in sorted(unplaced.items()):
        print(f"NOT PLACED: {name!r}: {reason}.")
    if not new.work:
        print("It holds no submissions, so nothing is changed.")
    roster.join_class_list(course)
    _report_new_dates(rows, spreadsheet.refresh(course))
    return int(bool(unplaced) or not new.work)


def undo(lab: str, path: Path, when: str | None) -> int:
    """Take a download out of the record, as if it had never been collected."""
    course, key = open_course(lab), digest(_visible(download.read(path)[0]))
    rows, record = spreadsheet.refresh(course), Record(course, lab)
    same, taken = [d for d in record.downloads if d.digest == key], when and parse_time(when)
    if not same:
        raise ValueError(f"These files were not collected as {lab}, so there is nothing to undo.")
    if not (undone := [download for download in same if download.taken == taken]):
        times = sorted(
            {f'--received "{d.taken} UTC"' if d.taken else "no --received" for d in same}
        )
        raise ValueError(f"Undo it as it was collected, with {', or with '.join(times)}.")
    students = {student for download in undone for student in download.work}
    record.downloads = [download for download in record.downloads if download not in undone]
    for student in sorted(students):
        if record.place(student).exists() and _arrange(record, student):
            now = (
                "has their earlier work again" if record.place(student).exists() else "has no work"
            )
            print(f"  {student}: {now}")
    _save(record)
    _report_new_dates(rows, spreadsheet.refresh(course))
    print(f"The download is undone. Its files are kept in earlier/. Run `dmlteach grade {lab}`.")
    return 0


def _report_new_dates(before: list[dict[str, Any]], after: list[dict[str, Any]]) -> None:
    """Print each score that has changed: a download can re-date work, and so alter its penalty."""
    old = {(row["assignment"], row["student_id"]): row.get("score") for row in before}
    for row in after:
        was, score = old.get((row["assignment"], row["student_id"])), row.get("score")
        if None not in (was, score) and was != score:
            print(f"{row['student_id']}'s work has a new date, so {was:g} marks become {score:g}.")


def _visible(files: Files) -> Files:
    return {path: content for path, content in files.items() if not _HIDDEN.search(path)}


def _refuse_another_lab(course: CourseDirectory, lab: str, files: Files) -> None:
    # A notebook that fits several labs is taken for this one's.
    paths = sorted(folder(course, "source", ".").glob("[!.]*/[!.]*.ipynb"))
    labs = [
        (p.parent.name, lab_cells(p)) for p in sorted(paths, key=lambda p: p.parent.name != lab)
    ]
    copies = (content for path, content in files.items() if is_notebook(path))
    counts = Counter(
        next((name for name, cells in labs if read_copy(c, cells)), "") for c in copies
    )
    del counts[""]
    if 2 * counts[lab] < counts.total():
        other, n = max((pair for pair in counts.items() if pair[0] != lab), key=lambda p: p[1])
        raise ValueError(
            f"This download holds {n} notebooks of {other}, and {counts[lab]} of {lab}. Nothing is "
            f"changed. Collect it as {other}, or download {lab}'s submissions."
        )


def _by_sender(
    course: CourseDirectory, lab: str, files: Files, source: str, unplaced: dict[str, str]
) -> list[tuple[Work, Files, list[str]]]:
    """Return each sender's work, its files by their names in submitted/, and their paths."""
    lab_files = notebooks(folder(course, "source", lab))
    uploads = download.uploads(list(files), source, [*(path.stem for path in lab_files), lab])
    by_sender = defaultdict[str, dict[str, Upload]](dict)
    for path in sorted(files):
        if not (upload := uploads.get(path)):
            unplaced[path] = "its name and place do not say whose it is"
        elif ".." in path.split("/") or _name_in_folder(upload).casefold() in (TIMESTAMP, ""):
            unplaced[path] = "a submission may not have that name"
        else:
            by_sender[upload.platform_id or upload.sender][path] = upload
    found = []
    for own in by_sender.values():
        paths = sorted(own, key=lambda path: own[path].number)
        named, last = _named([(own[p], files[p]) for p in paths], lab_files), own[paths[-1]]
        copies = {content_hash(files[p]): own[p].number for p in paths if is_notebook(own[p].name)}
        work = Work(digest(named), last.sender, last.platform_id, copies, last.number, last.is_late)
        found.append((work, named, paths))
    return found


def _name_in_folder(upload: Upload) -> str:
    return "/".join(map(safe_name, filter(None, upload.name.split("/"))))


def _named(sent: list[tuple[Upload, bytes]], lab_files: list[Path]) -> Files:
    """Give each file its name in the student's folder. A lone notebook gets the lab's."""
    is_lone = len(lab_files) == 1 == sum(u.name.lower().endswith(".ipynb") for u, _ in sent)
    named: Files = {}
    for rank, (upload, content) in enumerate(sent):
        name = _name_in_folder(upload)
        if is_lone and name.lower().endswith(".ipynb"):
            name = lab_files[0].name
        while name.casefold() in map(str.casefold, named):
            name = f"{name.removesuffix(Path(name).suffix)} ({rank}){Path(name).suffix}"
        named[name] = content
    return named


def _take(record: Record, new: Download, whose: dict[str, Files], before: set[str]) -> None:
    """Record a download, bring the folders into line, and say what became of each student."""
    seen = {student: {s.work.digest for s in record.sightings(student)} for student in new.work}
    withdrawn = {student for student in record.students() if not record.place(student).exists()}
    names = {id: sender.work.name for id in new.work if (sender := record.sender(id))}
    record.add(new)
    # Update the students who had work only under an earlier reading of these same files.
    for student in before - new.work.keys():
        if record.place(student).exists():
            _arrange(record, student)
    outcomes = Counter[str]()
    for student, work in sorted(new.work.items()):
        place = record.place(student)
        had_work = place.exists()
        if work.digest not in _attempts_kept(record, student):
            _write(whose[student], record.spare(student))
        is_moved, detail = _arrange(record, student), ""
        if folder_digest(place) != work.digest:
            outcome, detail = "not counted", "other work counts as later; this is kept in earlier/"
        elif student in withdrawn:
            outcome, detail = "back", f"to withdraw it again, move submitted/{student}/{place.name}"
        elif not had_work:
            outcome = "new"
        else:
            outcome = "replaced" if is_moved else "unchanged"
            if is_moved and work.digest in seen[student]:
                detail = "by an attempt that was collected before"
        outcomes[outcome] += 1
        if new.source != FLAT and names.get(student, work.name) != work.name:
            outcome += f", under the name {work.name}"
        if outcome != "unchanged":
            print(f"  {student}: {outcome}" + (f" ({detail})" if detail else ""))
    _save(record)
    counts = ", ".join(f"{n} {outcome}" for outcome, n in sorted(outcomes.items()))
    print(
        f"Submissions of {record.lab}: {counts}. `dmlteach grade {record.lab}` marks what is new."
    )
    times = [d.taken for d in record.downloads if d.digest == new.digest and d.taken]
    if new.source == FLAT and new.taken and min(times) < new.taken:
        print(
            f"These files were here by {min(times)} UTC, and keep that date unless you --undo it."
        )


def _attempts_kept(record: Record, student: str) -> dict[str, Path]:
    """Return the folder of each attempt that is still in the course, by its hash."""
    place = record.place(student)
    paths = [*sorted(Path("earlier", student, record.lab).glob("*/"), reverse=True), place]
    return {folder_digest(path): path for path in paths if path.exists()}


def _arrange(record: Record, student: str) -> bool:
    """Put the attempt that counts in submitted/, and return whether it was not there already."""
    place, kept = record.place(student), _attempts_kept(record, student)
    wanted = kept.get(record.counted(student, kept) or "")
    if wanted == place:
        return False
    spare = record.spare(student)
    if place.exists():
        label = origin(place) | {"digest": None}  # so that it is noticed if it is put back by hand
        write_whole(place / ORIGIN, json.dumps(label).encode(), replace=True)
        os.renames(place, spare)
    if wanted:
        os.renames(wanted, place)
        if spare.exists():
            spare.rename(wanted)  # so that the numbers in earlier/ have no gaps
    return True


def _save(record: Record) -> None:
    record.save()
    for student in spreadsheet.students(record.course, record.lab):
        record.write_origin(student)


def _write(files: Files, target: Path) -> None:
    """Write to a temporary folder and rename it, so that no submission is left half written."""
    with tempfile.TemporaryDirectory(prefix=".", dir=".") as scratch:
        draft = Path(scratch, "draft")
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(target)
