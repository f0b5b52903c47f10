"""The term's slides, sheets and project brief, built from their sources."""

from pathlib import Path

from dmlteach._course import typeset
from dmlteach._course.pages import term_pages
from dmlteach._support.writing import write_whole


def lecturer_files(directory: Path) -> dict[Path, bytes]:
    """Return the pages with their sources, the speaker's notes and the solutions."""
    files: dict[Path, bytes] = {}
    for page, source in term_pages(directory).items():
        place = page.with_suffix(".md")
        if not place.is_file() or place.read_bytes() == source.read_bytes():  # not yet edited
            files |= {place: source.read_bytes()} | _built(source.read_text("utf-8"), place)
    return files


def student_page(source: Path) -> bytes:
    text = source.read_text("utf-8")
    return typeset.deck(text, has_notes=False) if _is_deck(source) else typeset.page(text)


def build(source: Path) -> list[Path]:
    """Make a source's pages again. They replace only pages that were made in this way."""
    if source.suffix != ".md":
        raise ValueError(f"{source} is no source. Name a .md file, such as slides/week01.md.")
    if source.absolute().parent.name in ("solutions", "without-notes"):
        raise ValueError(f"The pages in {source.parent} are made of the sources one folder up.")
    try:
        files = _built(source.read_text("utf-8-sig"), source.absolute())
        for content in files.values():
            typeset.check_formulas(content)
    except UnicodeError:
        raise ValueError(f"{source} is not in UTF-8. Save it so, and run this again.") from None
    except ValueError as error:
        raise ValueError(f"{source}: {error}.") from None
    for path in files:
        if path.exists() and typeset.GENERATOR.encode() not in path.read_bytes():
            raise FileExistsError(f"{path} was not made by dmlteach. Rename it first.")
    for path, content in files.items():
        write_whole(path, content, replace=True)
    return list(files)


def _is_deck(place: Path) -> bool:
    return place.parent.name.casefold() == "slides"


def _built(source: str, place: Path) -> dict[Path, bytes]:
    """Return the pages built from a source, by path. The folder of ``place`` decides which.

    slides/ gives a deck and its copy without notes, sheets/ a page and its solutions, and any other
    folder one page.
    """
    page, folder = place.with_suffix(".html"), place.parent
    if _is_deck(place):
        pages = {page: True, folder / "without-notes" / page.name: False}
        return {path: typeset.deck(source, has_notes, folder) for path, has_notes in pages.items()}
    is_sheet = folder.name.casefold() == "sheets"
    files = {page: typeset.page(source, False, folder, is_sheet)}
    if is_sheet:
        files[folder / "solutions" / page.name] = typeset.page(source, True, folder)
    return files
