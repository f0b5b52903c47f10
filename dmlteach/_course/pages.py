"""The lessons and the manual as they are handed out: with what they link to, and links that work.

JupyterLab shows nothing above its root folder, so the links of a checkout are rewritten. Names here
are paths from the top of a checkout, such as "docs/checks.md".
"""

import hashlib
import json
import posixpath
import re
from pathlib import Path

from dmlteach._support.resources import SHIPPED, TERM

# Code and formulas are matched first, so that nothing in them is taken for a link.
_LINK = re.compile(
    r"```.*?```|`[^`]*`|\$\$.*?\$\$|\$[^$\n]*\$"
    r"|(?P<image>!?)\[(?P<text>[^\[\]]*)\]\((?P<path>[^\s():#]+)(?P<anchor>#[^\s)]*)?\)",
    re.DOTALL,
)
EDITION = re.compile(rb"dmlteach-edition-\w+")
"""Each page carries a digest of its text, which survives a student's edits."""


def manual() -> list[str]:
    """Return the names of the manual's pages, without index.md, which is only the site's menu."""
    paths = sorted(SHIPPED["docs"].glob("[!.]*.md"))
    return [f"docs/{path.name}" for path in paths if path.name != "index.md"]


def term_pages(directory: Path) -> dict[Path, Path]:
    """Return the source of each deck, each sheet and the brief, by its page in ``directory``."""
    sources = [*sorted(TERM.glob("s*/[!.]*.md")), TERM / "project.md"]
    return {directory / path.relative_to(TERM).with_suffix(".html"): path for path in sources}


def linked_files(names: list[str], directory: Path, lessons: str) -> dict[Path, bytes]:
    """Return the contents of these files and all that they link to, by path in ``directory``.

    The notebooks go in its subfolder ``lessons``.
    """
    files, names = {}, list(names)
    for name in names:  # the list grows as links are found
        place, content = _place(name, lessons), _source(name).read_bytes()
        if name.endswith(".md"):
            text = _relinked(content.decode(), name, place, lessons, names)
            content = f"{text}\n<!-- {_edition(text)} -->\n".encode()
        elif name.endswith(".ipynb"):
            notebook = json.loads(content)
            for cell in notebook["cells"]:
                if cell["cell_type"] == "markdown":
                    text = _relinked("".join(cell["source"]), name, place, lessons, names)
                    cell["source"] = text.splitlines(keepends=True)
            content = _stamped(notebook)
        files[directory / place] = content
    return files


def as_notebook(name: str) -> bytes:
    """Return a page as a notebook beside the lessons, since the file list opens Markdown raw."""
    text = _relinked(_source(name).read_text("utf-8"), name, "here", ".", [])
    cell = {"cell_type": "markdown", "metadata": {}, "source": text}
    kernel = {"name": "python3", "display_name": "Python 3"}
    metadata = {"kernelspec": kernel}
    return _stamped({"cells": [cell], "metadata": metadata, "nbformat": 4, "nbformat_minor": 4})


def _source(name: str) -> Path:
    top, _, rest = name.partition("/")
    return SHIPPED[top] / rest


def _place(name: str, lessons: str) -> str:
    """Return a file's path within the folder that is handed out.

    The package's code goes in module/, since a lesson would import a folder named dmlteach.
    """
    top, _, rest = name.partition("/")
    folder = {"notebooks": lessons, "dmlteach": "module"}.get(top, top)
    return posixpath.normpath(f"{folder}/{rest}")


def _relinked(text: str, name: str, place: str, lessons: str, names: list[str]) -> str:
    """Return ``text`` with its links relative to ``place``, and add their targets to ``names``.

    A link to the solutions, or to what only a checkout has, becomes plain text.
    """

    def relink(link: re.Match[str]) -> str:
        if link["path"] is None:
            return link[0]
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), link["path"]))
        is_shipped = target.partition("/")[0] in SHIPPED and _source(target).is_file()
        if not is_shipped or target.startswith("notebooks/labs/source/"):
            return link["text"]
        there = _place(target, lessons)
        if target.startswith("notebooks/term/"):  # link to the built page, and not to its source
            there = target.removeprefix("notebooks/term/").removesuffix(".md") + ".html"
        elif target not in names:
            names.append(target)
        path = posixpath.relpath(f"/{there}", posixpath.dirname(f"/{place}"))
        return f"{link['image']}[{link['text']}]({path}{link['anchor'] or ''})"

    return _LINK.sub(relink, text)


def _stamped(notebook: dict) -> bytes:
    text = "".join("".join(cell["source"]) for cell in notebook["cells"])
    notebook["metadata"]["dmlteach"] = {"edition": _edition(text)}
    return f"{json.dumps(notebook, indent=1, ensure_ascii=False)}\n".encode()


def _edition(text: str) -> str:
    return f"dmlteach-edition-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
