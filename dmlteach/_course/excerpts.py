"""A lesson's equations, figures and exercises, for pages that must not drift from the lessons."""

import base64
import json
import re
from functools import cache
from html import escape
from typing import Any

from dmlteach._support.resources import NOTEBOOKS

_EXERCISE = re.compile(r"\*\*(\d+)\.\*\*(.*?)<details><summary>.*?</summary>(.*)</details>", re.S)
_WHERE_TO_RUN = "*Run the code at the end of lesson {lesson}, which defines the names in it.*"
_LOCAL_LINK = re.compile(r"\[([^\[\]]*)\]\([\w./]+\.(?:ipynb|md|py)(?:#[^\s)]*)?\)")


def quote(line: str, has_answers: bool) -> str:
    """Return what a line such as "@equation 4.14" stands for: Markdown, or a figure's HTML."""
    match line.split():
        case ["@equation", number]:
            return f"$${equation(number)}$$"
        case ["@derivation", number]:
            return f"$${derivation(number)}$$"
        case ["@result" | "@algorithm" as kind, number]:
            return statement(kind[1:].title(), number)
        case ["@figure", lesson, cell_id]:
            return figure(lesson, cell_id)
        case ["@exercise", number]:  # with all that it cites, so that a sheet stands alone
            question, answer = exercise(number)
            parts = [f"**Exercise {number}.** {question}", *cited(question)]
            if has_answers:
                more = cited(answer, "".join(parts))
                if "```" in answer:
                    more.append(_WHERE_TO_RUN.format(lesson=number.partition(".")[0]))
                parts += ['<div class="solution">', "**Solution**", answer, *more, "</div>"]
            return "\n\n".join(['<div class="exercise">', *parts, "</div>"])
    raise ValueError(
        f"{line!r} is none of @equation 4.14, @derivation 4.7, @result 4.1, @algorithm 4.1, "
        "@figure LESSON CELL and @exercise 4.2"
    )


@cache
def _cells(lesson: str) -> list[dict[str, Any]]:
    for path in NOTEBOOKS.glob("[0-9][0-9]_*.ipynb"):
        if path.name[:2] == lesson.zfill(2):
            return list(json.loads(path.read_bytes())["cells"])
    raise ValueError(f"there is no lesson {lesson}")


def _texts(lesson: str) -> list[str]:
    return ["".join(cell["source"]) for cell in _cells(lesson) if cell["cell_type"] == "markdown"]


def equation(number: str) -> str:
    """Return the LaTeX of an equation such as "4.14", with its tag."""
    for text in _texts(number.partition(".")[0]):
        for formula in text.split("$$")[1::2]:
            if rf"\tag{{{number}}}" in formula:
                return formula.strip()
    raise ValueError(f"the lessons have no equation ({number})")


def derivation(number: str) -> str:
    """Return an aligned equation with its later lines tagged, for a slide to show one by one."""
    parts = re.split(r"(\\(?:begin|end)\{.*?\})", equation(number))
    if parts[1::2] != [r"\begin{aligned}", r"\end{aligned}"]:
        raise ValueError(f"({number}) has no plain aligned lines, so use @equation")
    first, *lines = parts[2].split(r"\\")
    for k, line in enumerate(lines):
        lines[k] = "&".join(rf"\htmlData{{line={k}}}{{{{}}{cell}}}" for cell in line.split("&"))
    return "".join([*parts[:2], r"\\".join([first, *lines]), *parts[3:]])


def statement(kind: str, number: str) -> str:
    """Return the quoted Markdown of, say, "Result" "4.1" or "Algorithm" "4.1"."""
    for text in _texts(number.partition(".")[0]):
        if found := re.search(rf"(?m)^> \*\*{kind} {re.escape(number)} .*(\n>.*)*", text):
            return _LOCAL_LINK.sub(r"\1", found[0])
    raise ValueError(f"the lessons have no {kind} {number}")


def cited(text: str, shown: str = "") -> list[str]:
    """Return, as Markdown, the results, algorithms and equations that ``text`` cites.

    Their own citations are followed too. Any that ``shown`` or ``text`` holds is left out.
    """
    prose = re.sub(r"(?s)\$\$.*?\$\$|\$.*?\$|```.*?```|`.*?`", "", text)
    parts: list[str] = []
    for kind, numbers in re.findall(r"(Result|Algorithm)s?\s((?:\d+\.\d+(?:,? and |, )?)+)", prose):
        for number in re.findall(r"\d+\.\d+", numbers):
            if (part := statement(kind, number)) not in "".join([shown, text, *parts]):
                parts += [part, *cited(part, "".join([shown, text, *parts]))]
    for number in re.findall(r"\((\d+\.\d+)\)", prose):
        if rf"\tag{{{number}}}" not in "".join([shown, text, *parts]):
            parts += [f"$${equation(number)}$$"]
    return parts


def figure(lesson: str, cell_id: str) -> str:
    """Return a cell's picture as HTML, with its caption as its alt."""
    drawn = {
        cell["id"]: cell["outputs"][k:]
        for cell in _cells(lesson)
        for k, output in enumerate(cell.get("outputs", []))
        if "image/png" in output.get("data", {})
    }
    if cell_id not in drawn:
        raise ValueError(f"lesson {lesson}'s figures are {', '.join(drawn)}, and not {cell_id}")
    picture, *after = drawn[cell_id]
    if live := "".join(picture["data"].get("text/html", "")):
        return f'<div class="live" data-prevent-swipe>{live}</div>'
    png, caption = "".join(picture["data"]["image/png"]).strip(), after[0]
    height = int.from_bytes(base64.b64decode(png[:32])[20:])  # from the PNG's header
    # With this ratio, deck.css keeps the figure so tall that its smallest text can be read.
    style = f"--lines: {height / caption['metadata'].get('smallest_text', height):.2f}"
    alt = escape("".join(caption["data"]["text/plain"]))
    return f'<img alt="{alt}" style="{style}" src="data:image/png;base64,{png}">'


def exercise(number: str) -> tuple[str, str]:
    """Return the question and the answer of "4.2", which is lesson 4's second exercise."""
    lesson, _, place = number.partition(".")
    for text in _texts(lesson):
        if (found := _EXERCISE.search(_LOCAL_LINK.sub(r"\1", text))) and found[1] == place:
            return found[2].strip(), found[3].strip()
    raise ValueError(f"lesson {lesson} has no exercise {place}")
