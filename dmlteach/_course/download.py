"""Whose each file is, in the zip or folder that a learning platform gives.

Moodle     Ada Lovelace_17_assignsubmission_file/lab.ipynb, or ..._file_lab.ipynb
Canvas     lovelaceada_LATE_17_905_lab.ipynb: the name, the user's id and the file's
otherwise  ada.ipynb, or ada_lab1.ipynb

The first two are as Moodle's `mod_assign\\downloader` and Canvas's `ContentZipper` write them.
"""

import re
import time
import unicodedata
import zipfile
import zlib
from itertools import islice
from pathlib import Path
from typing import NamedTuple

MAX_BYTES, MAX_FILES = 10**9, 20_000

_MOODLE = re.compile(r"(?:.*?/)??([^/]+?)(?:_(\d+))?_assignsubmission_[a-z]+[_/]+(.+)")
_CANVAS = re.compile(
    r"(?:.*/)?(?P<name>\w*?)_?(?P<late>LATE_)?(?<![^\W_])(?P<id>\d+|anon_[^\W_]+)"
    r"_(?:(?P<number>\d+)_(?P<file>[^/]+)|(?P<page>(?:text|link)\.html))"
)
# A date in a file's name, or a lab's number, would pass for Canvas's id of a student.
_NOT_CANVAS = re.compile(r"(?i)\d{1,4}_\d\d?_\d{1,4}(?!\d)|20\d{6}_\d{4,6}_|(?<=\blab_)\d")
_COPY = re.compile(r" ?\(\d+\)$|-Copy\d+$")


class File(NamedTuple):
    path: str  # within the download
    content: bytes
    time: float


class Sender(NamedTuple):
    name: str
    platform_id: str = ""
    platform: str = ""


class Upload(NamedTuple):
    sender: Sender
    name: str  # the file's own, with any folders
    number: int = 0  # Canvas numbers the files as they come in
    is_late: bool = False


def read(download: Path) -> tuple[list[File], dict[str, str]]:
    """Return the files, and the reason for each that was not read."""
    if download.is_dir():
        found = (path for path in download.rglob("*") if path.is_symlink() or not path.is_dir())
        paths = list(islice(found, MAX_FILES + 1))
        names = {path: path.relative_to(download).as_posix() for path in sorted(paths)}
        real = [path for path in names if path.is_file() and not path.is_symlink()]
        _check_size(download, len(paths), sum(path.stat().st_size for path in real))
        files = [File(names[path], path.read_bytes(), path.stat().st_mtime) for path in real]
        return files, {names[path]: "it is a link" for path in names.keys() - real}
    try:
        with zipfile.ZipFile(download, metadata_encoding="utf-8") as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            _check_size(download, len(entries), sum(entry.file_size for entry in entries))
            return [_unpacked(archive, entry) for entry in entries], {}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, UnicodeError, EOFError) as error:
        raise ValueError(
            f"{download} cannot be read as a zip archive ({error}). Download it again, or unpack "
            "it and name the folder."
        ) from None


def _unpacked(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> File:
    saved = time.mktime((*entry.date_time, 0, 0, -1))
    return File(entry.filename.replace("\\", "/"), archive.read(entry), saved)


def _check_size(download: Path, n_files: int, n_bytes: int) -> None:
    if n_files > MAX_FILES or n_bytes > MAX_BYTES:
        raise ValueError(
            f"{download} is over the limit of {MAX_FILES:,} files and {MAX_BYTES / 1e9:g} GB when "
            "unpacked. Download the class in parts."
        )


def uploads(paths: list[str], lab_names: list[str]) -> dict[str, Upload]:
    """Return whose each path is, where the download's layout says so."""
    paths_as = {path: unicodedata.normalize("NFC", path) for path in paths}
    moodle = {path: m for path, text in paths_as.items() if (m := _MOODLE.fullmatch(text))}
    if moodle:
        return {p: Upload(Sender(m[1], m[2] or "", "Moodle"), m[3]) for p, m in moodle.items()}
    canvas = {path: m for path, text in paths_as.items() if (m := _CANVAS.fullmatch(text))}
    canvas = {p: m for p, m in canvas.items() if not _NOT_CANVAS.match(m.string, m.start("id"))}
    names = {m["id"]: m["name"] for m in canvas.values()}
    if 2 * len(canvas) > len(paths) and all(names[m["id"]] == m["name"] for m in canvas.values()):
        return {
            path: Upload(
                Sender(m["name"] or "anonymous", m["id"], "Canvas"),
                m["file"] or m["page"],
                int(m["number"] or 0),
                bool(m["late"]),
            )
            for path, m in canvas.items()
        }
    notebooks = {path: text for path, text in paths_as.items() if text.lower().endswith(".ipynb")}
    top = min((text.count("/") for text in notebooks.values()), default=0)
    folders = {text.rpartition("/")[0] for text in notebooks.values() if text.count("/") == top}
    found = {}
    for path, text in notebooks.items() if len(folders) == 1 else ():
        if text.count("/") == top and (name := _sender(Path(text).stem, lab_names)):
            found[path] = Upload(Sender(name), Path(text).name)
    return found


def _sender(stem: str, lab_names: list[str]) -> str:
    name = re.sub(r"(?i)^untitled\d*", "", _COPY.sub("", stem))
    for lab in lab_names:
        name = re.sub(rf"(?i)(?<![^\W_]){re.escape(lab)}(?![^\W_])", "", name)
    return name.strip(" _-.")
