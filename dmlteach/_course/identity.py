"""Who a sender is: which student's id their work goes under, and what they are called."""

import re
import unicodedata
from collections import Counter
from typing import Any

from dmlteach._course.attempts import PLATFORMS, Record, Work
from dmlteach._course.download import CANVAS, FLAT


def student_ids(
    sent: list[Work], source: str, record: Record, others: list[Record], existing: set[str]
) -> list[str]:
    """Return the id for each piece of work in a download. No id is given to two senders.

    Within a lab, the platform's id identifies the student, even if the name changes. Canvas's id
    lasts from lab to lab. Moodle's changes with each assignment, so across labs its students are
    matched by name, if the name is unique.
    """
    here = _senders(record, source)
    # In a flat folder, follow a renamed id only if both the name and the content match: the next
    # solution.ipynb may be another student's.
    if source == FLAT:
        renamed = {(work.name, work.digest): student for student, work in here}
        return [renamed.get((work.name, work.digest), safe_name(work.name)) for work in sent]
    by_id = {work.platform_id or work.name: student for student, work in here}
    # Canvas's id changes when anonymous grading ends, but the number of a file does not.
    by_file = {(work.number, work.digest): student for student, work in here if work.number}
    elsewhere = [pair for other in others for pair in _senders(other, source)]
    taken = {id.casefold() for platform in PLATFORMS for id, _ in _senders(record, platform)}
    spelling = {id.casefold(): id for id in existing}
    n_called, ids = Counter(_key(work.name) for work in sent), []
    for work in sent:
        student = by_id.get(work.platform_id or work.name) or by_file.get(
            (work.number, work.digest)
        )
        if not student:
            # Match by name only if it is unique, and is not the one-word name of a lone sender,
            # which may be the placeholder of blind marking.
            is_telling = n_called[_key(work.name)] == 1 and (" " in work.name or len(sent) > 1)
            if source == CANVAS:
                same = {id for id, old in elsewhere if old.platform_id == work.platform_id}
            elif is_telling:
                same = {id for id, old in elsewhere if _key(old.name) == _key(work.name)}
                same = same or {spelling.get(_key(work.name), safe_name(work.name))}
            else:
                same = set()
            student = same.pop() if len(same) == 1 else None
            if not student or student.casefold() in taken:
                student = _numbered(work)
            while student.casefold() in taken:
                student += "_"
        taken.add(student.casefold())
        ids.append(student)
    return ids


def _senders(record: Record, source: str) -> list[tuple[str, Work]]:
    return [pair for d in record.downloads if d.source == source for pair in d.work.items()]


def _numbered(work: Work) -> str:
    return safe_name(work.name) + (f"_{work.platform_id}" if work.platform_id else "")


def _key(name: str) -> str:
    """Return `safe_name` without case. Two names with the same key would share a folder."""
    return safe_name(name).casefold()


def safe_name(name: str) -> str:
    """Return a name that every file system takes, and that does not make a hidden file."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", name).strip(" .") or "_"
    name = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", r"\1_", name)
    return name if len(name.encode(errors="replace")) <= 120 else name[:15] + name[-15:]


def sent_by(student: str, records: dict[str, Record]) -> list[Work]:
    """Return a student's work in every download from a platform, by lab and then by time."""
    seen = (s for record in records.values() for s in record.sightings(student))
    return [work for download, work in seen if download.source in PLATFORMS]


def is_our_id(student: str, sent: list[Work]) -> bool:
    """Return whether `student_ids` made up this id, and the lecturer has not given another."""
    return any(student in (safe_name(work.name), _numbered(work)) for work in sent)


def full_name(student: Any) -> str:
    """Return the name of a student of nbgrader's gradebook, or their id."""
    return " ".join(filter(None, (student.first_name, student.last_name))) or student.id


def letters(name: str) -> str:
    """Return a name without its case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def spellings(name: str) -> set[str]:
    """Return `letters` of each rotation of a name's words: Canvas puts the family name first."""
    words = name.split()
    return {letters("".join(words[n:] + words[:n])) for n in range(len(words))} - {""}
