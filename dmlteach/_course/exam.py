"""``dmlteach exam``: draw a paper with fresh numbers, and its mark scheme."""

import inspect
import random
import re
import runpy
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from dmlteach._course import typeset
from dmlteach._course.handout import write_missing
from dmlteach._support.resources import TERM

Question = Callable[[random.Random], dict[str, Any] | None]
"""It returns its variables, or None to draw again. Its docstring is its text."""

_TITLE = re.compile(r"(.*) \((.*)\)\.\n")
_PART = re.compile(r"^(=> )?\[(\d+)\] (.*?)(?=^(?:=> )?\[\d+\] |\Z)", re.M | re.S)
_BLANK = re.compile(r"(?P<sign>[+-] )?<<(?P<name>\w+)>>(?=(?P<factor>[A-Za-z\\(])?)")


def bank() -> list[list[Question]]:
    """Return the slots. A paper takes one question from each, so like questions share a slot."""
    slots = sorted((TERM / "questions").glob("[!.]*.py"))
    return [runpy.run_path(str(path))["QUESTIONS"] for path in slots]


def numbers(question: Question, seed: int) -> dict[str, Any]:
    rng = random.Random(f"{seed} {question.__name__}")
    while (drawn := question(rng)) is None:
        pass
    return drawn


def write_exam(seed: int, directory: Path) -> Path:
    """The seed gives away the answers, so it names the folder, and is on neither page."""
    if (folder := directory / str(seed)).exists():
        raise FileExistsError(f"{folder} exists. Choose another seed, or rename that folder.")
    rng = random.Random(f"{seed} paper")
    paper, scheme = map(typeset.page, texts([rng.choice(slot) for slot in bank()], seed))
    write_missing({folder / "paper.html": paper, folder / "mark-scheme.html": scheme})
    return folder


def texts(questions: list[Question], seed: int) -> tuple[str, str]:
    """Return the paper and its mark scheme, in Markdown."""
    paper, scheme, total = "", "", 0
    for place, question in enumerate(questions, 1):
        filled_in = _fill_in(inspect.getdoc(question) or "", numbers(question, seed))
        _, title, lessons_and_time, text = _TITLE.split(filled_in, maxsplit=1)
        setting, parts, letters = _PART.split(text)[0], _PART.findall(text), iter("abcdefgh")
        total += (worth := sum(int(marks) for is_working, marks, _ in parts if not is_working))
        paper += f"<section>\n\n## {place}. {title} <small>{worth} marks</small>\n{setting}"
        scheme += f"<section>\n\n## {place}. {title} <small>{lessons_and_time}</small>\n{setting}"
        for is_working, marks, lines in parts:
            words = " ".join(lines.split())
            if is_working:
                scheme += f'> <span class="marks">{marks}</span>{words}\n>\n'
            else:
                asked = f'\n<span class="marks">[{marks}]</span>**({next(letters)})** {words}\n\n'
                paper, scheme = paper + asked, scheme + asked
        paper, scheme = paper + "</section>\n\n", scheme + "\n</section>\n\n"
    # The code follows from the paper, but its 2,160 values are too few to single out a seed.
    rng = random.Random(paper)
    code = rng.choice("ABCDEFGHJKLMNPQRSTUVWXYZ") + str(rng.randint(10, 99))
    shared = {"code": code, "count": len(questions), "total": total, "style": _asset("exam.css")}
    return (
        _fill_in(_asset("exam-paper.md"), shared | {"questions": paper}),
        _fill_in(_asset("exam-scheme.md"), shared | {"questions": scheme}),
    )


def _asset(name: str) -> str:
    return (TERM / "assets" / name).read_text("utf-8")


def _fill_in(text: str, values: dict[str, Any]) -> str:
    """Replace each <<name>>, as one would by hand: x for 1x, and - 3 for + -3."""

    def written(blank: re.Match[str]) -> str:
        sign, value = blank["sign"] or "", _latex(values[blank["name"]])
        if sign and value.startswith("-"):
            sign, value = "- " if sign == "+ " else "+ ", value[1:]
        return sign + (value[:-1] if blank["factor"] and value in ("1", "-1") else value)

    return _BLANK.sub(written, text)


def _latex(value: Any) -> str:
    if isinstance(value, str):
        return value
    if np.ndim(value) == 2:
        rows = r" \\[3pt] ".join(" & ".join(map(_latex, row)) for row in value)
        return rf"\begin{{pmatrix}} {rows} \end{{pmatrix}}"
    if np.ndim(value) == 1:
        return "(" + r",\ ".join(map(_latex, value)) + ")"
    exact = Fraction(value)
    if exact.denominator == 1:
        return str(exact)
    sign = "-" if exact < 0 else ""
    return rf"{sign}\tfrac{{{abs(exact.numerator)}}}{{{exact.denominator}}}"
