"""Read the zip or folder that a learning platform gives, and say who sent each file.

Moodle     Ada Lovelace_17_assignsubmission_file/lab.ipynb, or ..._file_lab.ipynb
Canvas     lovelaceada_LATE_17_905_lab.ipynb: the name, the user's id and the file's number
flat       ada.ipynb, or ada_lab1.ipynb

The first two are as Moodle's `mod_assign\\downloader` and Canvas's `ContentZipper` write them.
"""

import re
import unicodedata
import zipfile
import zlib
from itertools import islice
from pathlib import Path
from typing import NamedTuple

MAX_BYTES, MAX_FILES = 10**9, 20_000
MOODLE, CANVAS, FLAT = "Moodle", "Canvas", "flat"
ANONYMOUS = "Participant"

_MOODLE = re.compile(r"(?:.*?/)??([^/]+?)(?:_(\d+))?_assignsubmission_[a-z]+[_/]+(.+)")
_CANVAS = re.compile(
    r"(?i)(?:.*/)?(?P<name>[^/]*?)_?(?<![^/_])(?P<late>late_)?(?P<id>[1-9]\d*|anon_[^\W_]+)"
    r"_(?:(?P<number>[1-9]\d*)_(?P<file>[^/]+)|(?P<page>(?:text|link)\.html))"
)
_COPY = re.compile(r" ?\(\d+\)$|-Copy\d+$")


class Upload(NamedTuple):
    sender: str
    platform_id: str
    name: str  # the file's own, with any folders
    number: int = 0  # Canvas numbers the files as they come in
    is_late: bool = False


def read(download: Path) -> tuple[dict[str, bytes], dict[str, str]]:
    """Return the content of each file, and the reason for each that was not read."""
    if download.is_dir():
        found = (path for path in download.rglob("*") if path.is_symlink() or not path.is_dir())
        paths = list(islice(found, MAX_FILES + 1))
        names = {path: _tidy(path.relative_to(download).as_posix()) for path in sorted(paths)}
        real = [path for path in names if path.is_file() and not path.is_symlink()]
        _check_size(download, len(paths), sum(path.stat().st_size for path in real))
        links = {names[path]: "it is a link" for path in names.keys() - real}
        return {names[path]: path.read_bytes() for path in real}, links
    try:
        with _open_zip(download) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            _check_size(download, len(entries), sum(entry.file_size for entry in entries))
            return {_tidy(entry.filename): archive.read(entry) for entry in entries}, {}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, UnicodeError, EOFError) as error:
        raise ValueError(
            f"{download} cannot be read as a zip archive ({error}). Download it again, or unpack "
            "it and name the folder."
        ) from None


def _open_zip(path: Path) -> zipfile.ZipFile:
    """Open a zip, reading its names as UTF-8, or else as the format's code page 437.

    macOS writes UTF-8 names without setting the flag that says so.
    """
    try:
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeError:
        return zipfile.ZipFile(path)


def _tidy(path: str) -> str:
    return unicodedata.normalize("NFC", path.replace("\\", "/"))


def _check_size(download: Path, n_files: int, n_bytes: int) -> None:
    if n_files > MAX_FILES or n_bytes > MAX_BYTES:
        raise ValueError(
            f"{download} is over the limit of {MAX_FILES:,} files and {MAX_BYTES / 1e9:g} GB when "
            "unpacked. Collect the class in parts, all with the same --received."
        )


def layout(paths: list[str], canvas_names: set[tuple[str, str]]) -> str:
    """Return MOODLE, CANVAS or FLAT, or ask. Any name with two numbers in it looks like Canvas's.

    ``canvas_names`` holds the names and ids that the course has had from Canvas before.
    """
    if any(map(_MOODLE.fullmatch, paths)):
        return MOODLE
    if not (found := _from_canvas(paths)):
        return FLAT
    senders = {(upload.sender, upload.platform_id) for upload in found.values()}
    numbers = [upload.number for upload in found.values() if upload.number]
    is_consistent = (
        2 * len(found) > len(paths)
        and len(numbers) == len(set(numbers))
        and len(senders) == len({id for name, id in senders if name})
    )
    is_late = any(upload.is_late for upload in found.values())
    if is_consistent and (len(senders) > 1 or is_late or senders <= canvas_names):
        return CANVAS
    raise ValueError(
        f"{min(found)!r} may be Canvas's name for a file, or a student's own. Nothing is changed. "
        "Say which, with --from canvas or --from flat."
    )


def uploads(paths: list[str], source: str, lab_names: list[str]) -> dict[str, Upload]:
    """Return who sent each file, where the layout says so."""
    if source == FLAT:
        return _from_flat_folder(paths, lab_names)
    return _from_moodle(paths) if source == MOODLE else _from_canvas(paths)


def _from_moodle(paths: list[str]) -> dict[str, Upload]:
    found = {p: Upload(m[1], m[2] or "", m[3]) for p in paths if (m := _MOODLE.fullmatch(p))}
    # Under blind marking everyone is called by one word, in the lecturer's language.
    names, ids = {u.sender for u in found.values()}, {u.platform_id for u in found.values()}
    if len(names) == 1 < len(ids) and " " not in min(names):
        return {path: upload._replace(sender=ANONYMOUS) for path, upload in found.items()}
    return found


def _from_canvas(paths: list[str]) -> dict[str, Upload]:
    found = {}
    for path in paths:
        if m := _CANVAS.fullmatch(path):
            sender = m["name"] or ("" if m["id"].isdecimal() else "anonymous")
            name, number = m["file"] or m["page"], int(m["number"] or 0)
            found[path] = Upload(sender, m["id"], name, number, bool(m["late"]))
    return found


def _from_flat_folder(paths: list[str], lab_names: list[str]) -> dict[str, Upload]:
    """Return the sender of each notebook at the shallowest level, if those are in one folder."""
    notebooks = [path for path in paths if path.lower().endswith(".ipynb")]
    top = min((path.count("/") for path in notebooks), default=0)
    notebooks = [path for path in notebooks if path.count("/") == top]
    if len({path.rpartition("/")[0] for path in notebooks}) > 1:
        return {}
    senders = {path: _sender(Path(path).stem, lab_names) for path in notebooks}
    return {path: Upload(name, "", Path(path).name) for path, name in senders.items() if name}


def _sender(stem: str, lab_names: list[str]) -> str:
    """Return the student's name: the stem without the lab's name, "Untitled" or a copy number."""
    name = re.sub(r"(?i)^untitled\d*", "", _COPY.sub("", stem))
    for lab in lab_names:
        name = re.sub(rf"(?i)(?<![^\W_]){re.escape(lab)}(?![^\W_])", "", name)
    return name.strip(" _-.")
