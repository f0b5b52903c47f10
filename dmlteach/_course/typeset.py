"""Turn Markdown into slides or a page to print. Each is one file, and needs no network."""

import base64
import os
import re
from functools import cache
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

from bs4 import BeautifulSoup
from markdown_it.token import Token

from dmlteach._course.markup import MARKDOWN
from dmlteach._support.resources import TERM

GENERATOR = '<meta name="generator" content="dmlteach">'
_PICTURES = ("png", "jpg", "jpeg", "gif", "webp", "avif", "bmp", "svg")
_SOLUTION = re.compile(r'(?s)\0(\d+)\0(.*?)(?=<h[1-6r]\b|<div class="exercise">|\0|\Z)')
_VENDORED = ("katex", "katex-fonts", "reveal", "marked")


def deck(source: str, has_notes: bool = True, folder: Path = TERM) -> bytes:
    """Return the slides as one HTML file. ``folder`` is where the source's own pictures are."""
    tokens = MARKDOWN.parse(source, {"private": "note"})
    for token in tokens:
        if token.markup == "+" and token.nesting == 1:
            token.attrs["class"] = "fragment" if token.tag == "li" else "held"
    slides, minute = [], 0
    for is_break, group in groupby(tokens, lambda token: token.type == "hr" and not token.level):
        shown, *private = _html(list(group)).split("\0")
        line, note, *more_notes = private or ["", ""]
        if more_notes or re.search(r"<h[1-6]", note):
            raise ValueError(f"line {line}: this note runs into the next slide. Put --- between")
        if is_break or not (shown + note).strip():  # it may have been commented out
            continue
        if length := re.match(r"<p>(\d+) min(?:ute)?s?\b(?! \d)\.?", note):
            start, minute = minute, minute + int(length[1])
            note = f"<p><b>Minute {start} to {minute}.</b>{note[length.end() :]}"
        elif re.match(r"(?:<(?:p|em|strong)>)+[~.]?\d", note):
            raise ValueError(f"line {line}: begin a note with whole minutes (3 min) or a word")
        kind = "question" if shown.lstrip().startswith("<h2>Question") else "slide"
        content = _whole(f'{shown}<aside class="notes">{note}</aside>', folder, has_notes)
        slides.append(f'<section class="{kind}">{content}</section>')
    body = f'<div class="reveal"><div class="slides">{"".join(slides)}</div></div>'
    return _document(body, ["reveal.css", "deck.css"], ["reveal.js", "notes.js", "deck.js"])


def page(text: str, has_answers: bool = False, folder: Path = TERM, is_sheet: bool = True) -> bytes:
    body = MARKDOWN.render(text, {"has_answers": has_answers, "private": "solution"})
    for found in _SOLUTION.finditer(body):
        at = f"line {found[1]}"
        if not is_sheet:
            raise ValueError(f"{at}: only a source in sheets/ has solutions. Move it there")
        if body.startswith("\0", found.end()):
            raise ValueError(f"{at}: this solution runs into the next question. Put --- between")
    solution = r'<div class="solution"><p><strong>Solution</strong></p>\n\2</div>'
    body = _SOLUTION.sub(solution if has_answers else "", body)
    if has_answers:
        body = body.replace("</h1>", ": solutions</h1>", 1)
    return _document(_whole(body, folder), ["page.css"], [])


def check_formulas(content: bytes) -> None:
    """Run KaTeX on a page's formulas, and raise an error for the first that it rejects.

    KaTeX's output is not kept: the browser typesets the page, which is much quicker.
    """
    import dukpy

    engine = dukpy.JSInterpreter()
    engine.evaljs(f"var self = globalThis; {_asset('katex.min.js')};{_asset('latex.js')}")
    for formula in BeautifulSoup(content, "html.parser").select(".math[data-at]"):
        call = "typesetFormula(dukpy.tex, dukpy.isBlock).mistake"
        if mistake := engine.evaljs(call, tex=formula.text, isBlock="block" in formula["class"]):
            raise ValueError(f"line {formula['data-at']}: {mistake}, in {formula.text.strip()}")


def _html(tokens: list[Token]) -> str:
    return str(MARKDOWN.renderer.render(tokens, MARKDOWN.options, {}))


def _whole(html: str, folder: Path, has_notes: bool = True) -> str:
    """Return the HTML with its pictures embedded, its open tags closed, and notes only if asked."""
    soup = BeautifulSoup(html, "html.parser")
    for note in [] if has_notes else soup.select("aside.notes"):
        note.decompose()
    for picture in soup.select("img[src]:not([src^='data:'])"):
        path = folder / (link := unquote(str(picture["src"]))).replace("\\", "/")
        if (kind := path.suffix[1:].lower()) not in _PICTURES or not os.path.isfile(path):
            raise ValueError(
                f"line {picture['data-at']}: {link} is no picture on this computer. "
                f"Save it beside the source, as one of {', '.join(_PICTURES)}"
            )
        data = base64.b64encode(path.read_bytes()).decode()
        picture["src"] = f"data:image/{kind.replace('svg', 'svg+xml')};base64,{data}"
    return str(soup)


def _document(body: str, styles: list[str], scripts: list[str]) -> bytes:
    title = re.search(r"<h1>([^<]*)", body)
    code = ";\n".join(map(_asset, ["katex.min.js", "latex.js", "formulas.js", *scripts]))
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">{GENERATOR}
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title[1] if title else "dmlteach"}</title>
{"".join(f"<style>{_asset(name)}</style>" for name in ["katex.min.css", "formulas.css", *styles])}
</head><body>
<noscript>This page needs scripts. In JupyterLab, press "Trust HTML" above.</noscript>
{body}
<script>function start() {{{code}}}\n{_asset("start.js")}</script>
<script type="text/plain">{"".join(_asset(f"LICENSE-{name}") for name in _VENDORED)}</script>
</body></html>
""".encode()


@cache
def _asset(name: str) -> str:
    def embedded(face: re.Match[str]) -> str:
        data = base64.b64encode((TERM / "assets" / face[2]).read_bytes()).decode()
        return f"{face[1]}url(data:font/woff2;base64,{data})}}"

    # Escape "<!--" and "</script", which would upset the parsing of the enclosing <script>.
    text = re.sub("<(?=!--|/script)", r"\\x3C", (TERM / "assets" / name).read_text("utf-8"))
    return re.sub(r"(@font-face\{[^}]*?src:)url\((fonts/[\w-]+\.woff2)\)[^}]*\}", embedded, text)
