"""Copy the lessons and the manual into a student's or a lecturer's folder, replacing nothing."""

import contextlib
import json
import os
import sqlite3
from pathlib import Path
from typing import NamedTuple

from dmlteach._course import pages
from dmlteach._support.resources import NOTEBOOKS
from dmlteach._support.writing import write_whole

_CONTENTS = "00_contents.ipynb"


class Copied(NamedTuple):
    """The files that were created, and those that were there already and were left alone."""

    written: list[Path]
    kept: list[Path]


def copy_lessons(directory: Path) -> Copied:
    """Put the lessons and a contents page in ``directory``, with all else that is unsolved."""
    files, kept = _lesson_files(directory), []
    for page, source in pages.term_pages(directory).items():
        if os.path.lexists(page):
            kept.append(page)
        else:
            from dmlteach._course.term import student_page  # its parsers are slow to load

            files[page] = student_page(source)
    copied = write_missing(files)
    if notebooks := [files[path] for path in copied.written if path.suffix == ".ipynb"]:
        trust(notebooks)
    return Copied(copied.written, copied.kept + kept)


def trust(notebooks: list[bytes]) -> None:
    """Sign what we have just written, as `jupyter trust` does, so that its figures are live."""
    import nbformat
    from nbformat.sign import NotebookNotary

    with contextlib.suppress(OSError, sqlite3.Error):  # unsigned, the figures are static until run
        notary = NotebookNotary()
        with contextlib.closing(notary.store):
            for content in notebooks:
                notary.sign(nbformat.reads(content.decode(), nbformat.NO_CONVERT))


def _lesson_files(directory: Path) -> dict[Path, bytes]:
    notebooks = notebooks_in(NOTEBOOKS) + notebooks_in(NOTEBOOKS / "labs")
    names = [f"notebooks/{path.relative_to(NOTEBOOKS).as_posix()}" for path in notebooks]
    files = pages.linked_files(names + pages.manual(), directory, lessons=".")
    return files | {directory / _CONTENTS: pages.as_notebook("docs/course.md")}


def manual_files(directory: Path) -> dict[Path, bytes]:
    """The manual in ``docs``, with what it links to in ``lessons``, ``data`` and ``module``."""
    return pages.linked_files(pages.manual(), directory, lessons="lessons")


def outdated(directory: Path) -> list[Path]:
    """Return a student's pages that lack the installed edition's stamp, as all of 0.1.0's do."""
    return [
        path
        for path, content in _lesson_files(directory).items()
        if (edition := pages.EDITION.search(content)) and path.suffix in (".ipynb", ".md")
        if path.is_file() and os.access(path, os.R_OK) and edition[0] not in path.read_bytes()
    ]


def is_damaged(path: Path) -> bool:
    """Return whether a page is empty, or is a notebook that cannot be opened."""
    content = path.read_bytes()
    try:
        return not content or (path.suffix == ".ipynb" and "cells" not in json.loads(content))
    except (ValueError, TypeError):
        return True


def notebooks_in(folder: Path) -> list[Path]:
    notebooks = sorted(folder.glob("[!.]*.ipynb"))
    if not notebooks:
        raise FileNotFoundError(f"dmlteach's notebooks are not in {folder}. Reinstall dmlteach.")
    return notebooks


def write_missing(files: dict[Path, bytes]) -> Copied:
    for folder in sorted({folder for path in files for folder in path.parents}):
        if os.path.lexists(folder) and not folder.is_dir():
            raise NotADirectoryError(
                f"{folder} is in the way: it exists, but is not a folder. "
                "Rename it, or choose another folder."
            )
    copied = Copied([], [])
    for path, content in files.items():
        created = not os.path.lexists(path) and write_whole(path, content)
        (copied.written if created else copied.kept).append(path)
    return copied


def report(copied: Copied, directory: Path) -> None:
    print(
        f"{directory}: {len(copied.written)} files written, "
        f"{len(copied.kept)} already there and left as they are.",
        flush=True,
    )
