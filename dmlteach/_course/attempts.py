"""The record of a lab's downloads, which decides which attempt counts and when it came.

The record, ``attempts/LAB.json``, only says what each download held. All else is worked out from it
when asked, so a download that is repeated, out of order or undone leaves no other trace. An
attempt is known by the hash of its files. They are in ``submitted/`` or in ``earlier/``.
"""

import contextlib
import json
from collections.abc import Container
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from itertools import accumulate, count
from pathlib import Path
from typing import Any, NamedTuple

from nbgrader.coursedir import CourseDirectory

from dmlteach._course.dates import written_time
from dmlteach._course.download import CANVAS, FLAT, MOODLE
from dmlteach._course.submission import (
    ORIGIN,
    arrival_ranks,
    files_in,
    folder,
    folder_digest,
    origin,
    read_reviewed,
)
from dmlteach._support.writing import write_whole

BY_HAND = "by hand"  # the source of what the lecturer put in submitted/
PLATFORMS = (MOODLE, CANVAS)
_JUST_AFTER = timedelta(seconds=1)


@dataclass
class Work:
    """What one download held for one student."""

    digest: str
    name: str = ""
    platform_id: str = ""
    notebooks: dict[str, int] = field(default_factory=dict)  # by hash; a higher number came later
    number: int = 0  # the highest of Canvas's file numbers
    is_late: bool = False  # Canvas marked it LATE


@dataclass
class Download:
    source: str
    work: dict[str, Work]  # by student
    taken: datetime | None = None  # --received, in UTC
    digest: str = ""  # none if the work was found in submitted/, and not collected


class Sighting(NamedTuple):
    download: Download
    work: Work


class Date(NamedTuple):
    time: datetime | None = None
    is_exact: bool = True  # otherwise it is the earliest time that the evidence allows
    doubt: str = ""


class Record:
    def __init__(self, course: CourseDirectory, lab: str) -> None:
        self.course, self.lab, self.path = course, lab, Path("attempts", f"{lab}.json")
        self.downloads: list[Download] = []  # in the order in which they were collected
        try:
            for stored in json.loads(self.path.read_bytes()) if self.path.exists() else []:
                work = {student: Work(**fields) for student, fields in stored["work"].items()}
                taken = stored["taken"] and datetime.fromisoformat(stored["taken"])
                self.downloads.append(Download(stored["source"], work, taken, stored["digest"]))
        except (ValueError, TypeError, LookupError, AttributeError):
            raise ValueError(
                f"{self.path} is damaged. Restore it. Or delete it, and collect {lab}'s downloads "
                "again, each with its --received."
            ) from None
        self._catch_up()

    def save(self) -> None:
        text = json.dumps([asdict(d) for d in self.downloads if d.work], indent=1, default=str)
        write_whole(self.path, text.encode(), replace=True)

    def place(self, student: str) -> Path:
        return folder(self.course, "submitted", self.lab, student)

    def spare(self, student: str) -> Path:
        """Return a new folder for an attempt that does not count."""
        earlier = Path("earlier", student, self.lab)
        return next(path for n in count(1) if not (path := earlier / str(n)).exists())

    def add(self, new: Download) -> None:
        """Append a download, or correct the time of an earlier one that had the same files."""
        wrong = [old for n, old in enumerate(self.downloads) if self._corrects(new, n)]
        for old in wrong:
            old.taken, old.work = new.taken, new.work
        if not wrong and self.downloads[-1:] != [new]:
            self.downloads.append(new)

    def _corrects(self, new: Download, n: int) -> bool:
        """Return whether ``new`` has the nth download's files, and corrects its time.

        It does if the old time is missing, or later than the new. An earlier old time is kept,
        since the files may simply not have changed. The exception is an old time that sorts the
        download ahead of one collected before it, where the new time does not.
        """
        old = self.downloads[n]
        if old.digest != new.digest or not new.taken:
            return False
        if not old.taken or old.taken > new.taken:
            return True
        others = (d for d in self.downloads[:n] if d.digest not in ("", new.digest))
        return any(d.taken and old.taken < d.taken <= new.taken for d in others)

    def rename(self, old: str, new: str) -> None:
        for download in self.downloads:
            if old in download.work:
                download.work.setdefault(new, download.work.pop(old))

    def in_order(self) -> list[Download]:
        """Sort the downloads by time. One without a time follows all that were collected before."""
        latest = accumulate((d.taken or datetime.min for d in self.downloads), max)
        times = [d.taken or time for d, time in zip(self.downloads, latest, strict=True)]
        return [self.downloads[n] for n in sorted(range(len(times)), key=times.__getitem__)]

    def sightings(self, student: str) -> list[Sighting]:
        """Return each download that held this student's work, with that work, oldest first."""
        return [Sighting(d, d.work[student]) for d in self.in_order() if student in d.work]

    def students(self) -> set[str]:
        """Return those whose work was collected, even if it has since been withdrawn."""
        return {student for d in self.downloads if d.source != BY_HAND for student in d.work}

    def sender(self, student: str) -> Sighting | None:
        """Return the student's latest sighting on a platform, or else in a flat folder."""
        seen = self.sightings(student)
        on_platform = [s for s in seen if s.download.source in PLATFORMS]
        if on_canvas := [s for s in reversed(on_platform) if s.download.source == CANVAS]:
            return max(on_canvas, key=lambda sighting: sighting.work.number)
        return next(reversed(on_platform or [s for s in seen if s.download.source == FLAT]), None)

    def counted(self, student: str, available: Container[str] | None = None) -> str | None:
        """Return the hash of the attempt that counts: the last available one that was a change.

        A change is work that differs from the previous download from the same source. So work that
        came by e-mail still counts after a fresh download of the old work.
        """
        last, counted = dict[str, Work](), None
        for download, work in self.sightings(student):
            before = last.get(download.source)
            if before and 0 < work.number < before.number:
                continue
            last[download.source] = work
            is_change = not before or before.digest != work.digest or download.source == BY_HAND
            if is_change and (available is None or work.digest in available):
                counted = work.digest
        return counted

    def notebook_order(self, student: str) -> dict[str, int]:
        """Rank a student's notebooks, by hash, in the order in which they were first seen."""
        first: dict[str, tuple[int, int]] = {}
        seen = self.sightings(student)
        numbered = [n for n, (d, _) in enumerate(seen) if d.source == CANVAS and d.digest]
        for n, (_, work) in enumerate(seen):
            for digest, number in work.notebooks.items():
                # Rank all Canvas downloads as the first one, so that only file numbers order them.
                key = numbered[0] if n in numbered else n, number
                first[digest] = min(first.get(digest, key), key)
        ranks = sorted(set(first.values()))
        return {digest: ranks.index(key) for digest, key in first.items()}

    def date(self, student: str, due: datetime | None, extension: timedelta | None) -> Date:
        """Date a student's work: the time that the lecturer gave, or else the earliest possible."""
        seen = self._sightings_of_folder(student)
        dated = [(d.taken, d.source) for d, _ in seen if d.taken]
        said = written_time(self.place(student))
        said = said or min((time for time, source in dated if source == FLAT), default=None)
        time = said or (self._last_without(student, seen[0].download) if seen else None)
        on_canvas = [s for s in seen if s.download.source == CANVAS]
        is_called_on_time = any(not s.work.is_late for s in on_canvas)
        is_called_late = bool(on_canvas) and not is_called_on_time and not extension
        if not due:
            return Date(time, bool(said), "Canvas calls it late" if is_called_late else "")

        own_due = due + (extension or timedelta())
        was_here_in_time = any(taken <= own_due for taken, _ in dated)
        # Ignore Canvas's LATE for work that an earlier release collected (its download has no
        # digest), so that its penalty does not change.
        is_collected = any(s.download.digest for s in on_canvas)
        if is_called_late and is_collected and not said and not was_here_in_time:
            time = max(time or due, due + _JUST_AFTER)
        doubt = ""
        if time and time > own_due:
            doubt = "Canvas does not call it late" if is_called_on_time and not said else ""
        elif is_called_late:
            doubt = "Canvas calls it late, but by the dates here it is not"
        elif not (said or was_here_in_time or is_called_on_time):
            doubt = (
                "counted as on time, but no download from before the deadline holds it. To accept "
                "a whole download, collect it again with the deadline as --received"
            )
        return Date(time, bool(said), doubt)

    def _sightings_of_folder(self, student: str) -> list[Sighting]:
        """Return the sightings of the attempt that is in a student's folder.

        If the lecturer has edited the work, they are those of the attempt that it was made from.
        """
        seen = [s for s in self.sightings(student) if s.download.source != BY_HAND]
        label = origin(place := self.place(student))
        for digest in (folder_digest(place), label.get("sent"), label.get("digest")):
            if same := [sighting for sighting in seen if sighting.work.digest == digest]:
                return same
        return []

    def _last_without(self, student: str, first: Download) -> datetime | None:
        """Return the moment after the platform's last download before the first with this work."""
        times = [
            d.taken + _JUST_AFTER
            for d in self.downloads
            if d.source == first.source != FLAT and d.taken and (d.digest or student in d.work)
            if (d.taken < first.taken if first.taken else self._is_before(d, first))
        ]
        return max(times, default=None)

    def _is_before(self, one: Download, other: Download) -> bool:
        order = list(map(id, self.in_order()))
        return order.index(id(one)) < order.index(id(other))

    def write_origin(self, student: str) -> None:
        """Label a folder, so that it is known again after the lecturer renames or edits it."""
        place, sender = self.place(student), self.sender(student)
        label: dict[str, Any] = {"digest": folder_digest(place)}
        label["order"] = self.notebook_order(student)
        label["sent"] = next((s.work.digest for s in self._sightings_of_folder(student)), None)
        if sender:
            label |= {"name": sender.work.name, "platform_id": sender.work.platform_id}
            label["platform"] = sender.download.source
        if label != origin(place):
            write_whole(place / ORIGIN, json.dumps(label).encode(), replace=True)

    def _catch_up(self) -> None:
        """Update the record with what the lecturer, or an earlier release, did in submitted/."""
        names = sorted(path.name for path in folder(self.course, "submitted", ".").glob("[!.]*"))
        labels = {name: origin(self.place(name)) for name in names if files_in(self.place(name))}
        owners = {
            (d.source, work.platform_id or work.name): student
            for d in self.downloads
            for student, work in d.work.items()
        }
        # Release 0.3.0 noted who had sent withdrawn work in reviewed.json.
        gone = {id: labs for id, labs in read_reviewed().items() if id not in labels}
        withdrawn = {id: labs.get(self.lab, {}).get("sent by") for id, labs in gone.items()}
        known = self.students()
        for student, label in (labels | withdrawn).items():
            if label and "name" in label and student not in known:
                source = label.get("platform") or FLAT
                owner = owners.get((source, label.get("platform_id") or label["name"]))
                if not owner:
                    self._adopt(student, source, label)
                elif student in labels and owner not in labels:
                    self.rename(owner, student)
        for student, label in labels.items():
            is_changed = folder_digest(self.place(student)) != label.get("digest")
            if is_changed or not self.sightings(student):
                self.count_by_hand(student)

    def count_by_hand(self, student: str) -> None:
        """Make the work that is in a student's folder the one that counts."""
        if (work := self._found(student)).digest != self.counted(student):
            self.downloads.append(Download(BY_HAND, {student: work}))

    def _found(self, student: str) -> Work:
        place = self.place(student)
        return Work(folder_digest(place), notebooks=arrival_ranks(place))

    def _adopt(self, student: str, source: str, label: dict[str, Any]) -> None:
        """Add to the record a folder that was collected before the record began."""
        work = replace(
            self._found(student),
            digest=label.get("sent") or label.get("digest", ""),
            name=label["name"],
            platform_id=label.get("platform_id", ""),
            number=label.get("number", 0),
            is_late=label.get("late", False),
        )
        download = Download(source, {student: work})
        with contextlib.suppress(ValueError):  # an unreadable time is reported in grades.csv
            download.taken = None if source == FLAT else written_time(self.place(student))
        self.downloads.insert(0, download)


def records(course: CourseDirectory) -> dict[str, Record]:
    labs = sorted(path.name for path in folder(course, "source", ".").glob("[!.]*/"))
    return {lab: Record(course, lab) for lab in labs}
