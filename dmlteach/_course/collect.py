"""``dmlteach collect``: put a platform's download into ``submitted/``, and lose nothing."""

import json
import os
import re
import tempfile
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path

from nbgrader.coursedir import CourseDirectory

from dmlteach._course import download, ledger, spreadsheet
from dmlteach._course.course import open_course
from dmlteach._course.dates import TIMESTAMP, parse_time
from dmlteach._course.download import File, Sender, Upload
from dmlteach._course.submission import ORIGIN, digest, files_in, folder, notebooks, origin

Work = list[tuple[Upload, File]]
Origins = dict[Path, dict[str, str]]  # who sent the work in each folder
# A student's name may begin with a full stop, as that of someone with one name often does.
_HIDDEN = re.compile(r"(^|/)(\._|__MACOSX/|\.(?![^/]*_assignsubmission_)[^./ ])")


def collect(lab: str, source: Path, when: str | None) -> int:
    """Return 1 if some file could not be placed, and otherwise 0."""
    course, stamp = open_course(lab), when and f"{parse_time(when)} UTC"
    lab_files = notebooks(folder(course, "source", lab))
    files, unplaced = download.read(source)
    visible = [file for file in files if not _HIDDEN.search(file.path)]
    uploads = download.uploads([file.path for file in visible], [*(p.stem for p in lab_files), lab])
    by_sender = defaultdict[Sender, Work](list)
    for file in visible:
        if not (upload := uploads.get(file.path)):
            unplaced[file.path] = "its name and place do not say whose it is"
        elif ".." in file.path.split("/") or upload.name.casefold() == TIMESTAMP:
            unplaced[file.path] = "a submission may not have that name"
        else:
            by_sender[upload.sender].append((upload, file))

    outcomes, collected, withdrawn = Counter[str](), set(), _withdrawn(course)
    known = {p: origin(p) for p in folder(course, "submitted", ".").glob("*/*/")} | withdrawn
    for sender, work in sorted(by_sender.items()):
        named = _named(work, lab_files)
        student = _student_id(course, lab, sender, named, known, list(by_sender))
        place = folder(course, "submitted", lab, student)
        if place in withdrawn:
            print(f"  {student} was withdrawn, and is back. To withdraw it again, remove {place}.")
        collected.add(student)
        outcomes[outcome := _put(place, named, work, stamp)] += 1
        known[place] = origin(place)
        if outcome == "older":
            reason = f"it seems older than {student}'s attempt here, and is kept in earlier/"
            unplaced |= {file.path: reason for _, file in work}
        elif outcome != "unchanged":
            print(f"  {student}: {outcome}")
    counts = ", ".join(f"{n} {outcome}" for outcome, n in sorted(outcomes.items())) or "none"
    print(f"Submissions of {lab}: {counts}. Mark them with `dmlteach grade {lab}`.")
    if absent := sorted({*spreadsheet.students(course, lab)} - collected):
        print(f"Not in this download, and left as they are: {', '.join(absent)}.")
    if len(visible) < len(files):
        print(f"{len(files) - len(visible)} hidden files, such as checkpoints, were passed over.")
    for path, reason in sorted(unplaced.items()):
        print(f"NOT PLACED: {path!r}: {reason}.")
    spreadsheet.refresh(course)
    return int(bool(unplaced) or not by_sender)


def safe_name(name: str) -> str:
    """Return a name that every file system takes, and that hides nothing."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", name).strip(" .") or "_"
    name = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", r"\1_", name)
    return name if len(name.encode(errors="replace")) <= 120 else name[:15] + name[-15:]


def _key(name: str) -> str:
    """Two names with one key would share a folder."""
    return safe_name(name).casefold()


def _withdrawn(course: CourseDirectory) -> Origins:
    """Return who sent the work that was in each folder that is gone. Their id stays theirs."""
    return {
        place: notes[ledger.SENDER]
        for student, labs in ledger.read_reviewed().items()
        for lab, notes in labs.items()
        if ledger.SENDER in notes
        and not (place := folder(course, "submitted", lab, student)).exists()
    }


def _student_id(
    course: CourseDirectory,
    lab: str,
    sender: Sender,
    named: dict[str, File],
    known: Origins,
    senders: list[Sender],
) -> str:
    """Find the student's folder again, even if it was renamed, and never give one to two people.

    Canvas's id lasts, but Moodle gives a new one for each assignment, so there the name must do.
    """
    name, platform_id, platform = sender
    namesakes = [place for place, o in known.items() if _key(o.get("name", "")) == _key(name)]
    if not platform:  # A file's name is no lasting id: the next solution.ipynb may be another's.
        same = (p.parent.name for p in namesakes if p.name == lab and _holds(p, named))
        return next(same, _as_spelt(course, safe_name(name)))
    for place, found in known.items():
        is_same = (found.get("platform"), found.get("platform_id")) == (platform, platform_id)
        # One file alone may only look like Canvas's, so then the name must agree too.
        is_lasting = platform == "Canvas" and (len(senders) > 1 or place in namesakes)
        if is_same and (is_lasting or (place.name == lab and place in namesakes)):
            return place.parent.name
    folders = {place.parent.name for place in namesakes} or {safe_name(name)}
    is_shared = sum(_key(other.name) == _key(name) for other in senders) > 1
    is_shared |= len(folders) > 1 or any(place.name == lab for place in namesakes)
    if platform_id and (is_shared or platform == "Canvas" or name == "Participant"):
        return f"{safe_name(name)}_{platform_id}"
    return _as_spelt(course, min(folders))


def _as_spelt(course: CourseDirectory, student: str) -> str:
    existing = {known.casefold(): known for known in spreadsheet.students(course)}
    return existing.get(student.casefold(), student)


def _named(work: Work, lab_files: list[Path]) -> dict[str, File]:
    """Give each file its name in the student's folder. A lone notebook gets the lab's."""
    is_lone = len(lab_files) == 1 == sum(u.name.lower().endswith(".ipynb") for u, _ in work)
    named: dict[str, File] = {}
    for rank, (upload, file) in enumerate(sorted(work, key=lambda w: (w[0].number, w[1].time))):
        name = "/".join(map(safe_name, filter(None, upload.name.split("/"))))
        if is_lone and name.lower().endswith(".ipynb"):
            name = lab_files[0].name
        while name.casefold() in map(str.casefold, named):
            name = f"{name.removesuffix(Path(name).suffix)} ({rank}){Path(name).suffix}"
        if upload.number:  # Canvas gives all files the time of the download
            file = file._replace(time=max(f.time for _, f in work) - 120 * (len(work) - 1 - rank))
        named[name] = file
    return named


def _put(place: Path, named: dict[str, File], work: Work, stamp: str | None) -> str:
    """Make the later attempt the one in ``place``. The other goes to ``earlier/``."""
    last = max((upload for upload, _ in work), key=lambda upload: upload.number)
    details = last.sender._asdict() | {"late": last.is_late, "number": last.number}
    details["digest"] = digest({name: file.content for name, file in named.items()})
    earlier, outcome = Path("earlier", place.parent.name, place.name), "new"
    before = origin(place)
    is_repeat = all(before.get(key) == details[key] for key in ("digest", "number"))
    if before.get("platform") and not last.sender.platform:  # as by e-mail: the platform's id lasts
        details = before
    if _holds(place, named):
        (place / ORIGIN).write_text(json.dumps(details))
        if stamp and not (place / TIMESTAMP).exists():
            (place / TIMESTAMP).write_text(stamp)
        return "unchanged"
    if is_repeat:
        return "left as you changed it"
    numbers = last.number, before.get("number", 0)
    # Only Canvas's numbers can tell an old download from old work that was handed in again.
    is_resent = all(numbers) and numbers[0] > numbers[1]
    if place.exists() and not is_resent and any(_holds(old, named) for old in earlier.glob("*/")):
        return "older"
    spare = next(path for n in count(1) if not (path := earlier / str(n)).exists())
    target = place
    if place.exists():
        ours = max((path.stat().st_mtime for path in files_in(place)), default=0)
        is_older = max(file.time for file in named.values()) < ours - 2  # a zip rounds to 2 s
        if all(numbers):
            is_older = numbers[0] < numbers[1]
        outcome, target = ("older", spare) if is_older else ("replaced", place)
        spare.parent.mkdir(parents=True, exist_ok=True)
    # Written apart first, so that an interruption leaves no half of a submission.
    with tempfile.TemporaryDirectory(prefix=".", dir=".") as scratch:
        draft = Path(scratch, "draft")
        for name, file in named.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(file.content)
            os.utime(draft / name, (file.time, file.time))
        (draft / ORIGIN).write_text(json.dumps(details))
        if stamp:
            (draft / TIMESTAMP).write_text(stamp)
        if outcome == "replaced":
            place.rename(spare)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(target)
    return outcome


def _holds(place: Path, named: dict[str, File]) -> bool:
    there = {path.relative_to(place).as_posix(): path.read_bytes() for path in files_in(place)}
    return there == {name: file.content for name, file in named.items()}
