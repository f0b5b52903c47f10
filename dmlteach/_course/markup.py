"""Markdown with formulas, notes or solutions, and lines that stand for parts of the lessons.

Each addition is a rule of the parser, so none is seen inside code, a formula or a comment.
Every formula and picture carries its line of the source, as ``data-at``, for error messages.
``env["private"]`` is "note" or "solution". In the HTML, each note or solution begins with its
line number, between two NUL characters.
"""

import re
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from dmlteach._course import excerpts

_TEX = r"((?:\\.|(?!\n\s*\n)[^\\])+?)"  # no formula goes past a blank line
_DISPLAYED = re.compile(
    rf"\$\${_TEX}\$\$|\\\[{_TEX}\\\]|(\\begin(?P<name>\{{\w+\*?\}}){_TEX}\\end(?P=name))"
    r"|(\\(?:(?:re)?newcommand|DeclareMathOperator|def)\b[^\n]*)",
    re.S,
)
_INLINE = re.compile(rf"(?!\$\$)\${_TEX}\$|\\\({_TEX}\\\)", re.S)
_LATEX = re.compile(r"(?<!\\)\$(?!\d)|\\[A-Za-z(\[]")  # in a text without these, $5 is a price
_AMBIGUOUS = re.compile(r"\$(?:\s[^$]*[^\s$]\$|[^\s$][^$]*\s\$|\d[^$]*\$\d)")
_STRAY_LATEX = re.compile(r"\$\S*|\\\(|\\\[\s|\\[A-Za-z]+(?=\{|\[.*\]\{)")
_TAG = re.compile(r"(?i)<(?!(?:br|hr|img)\b|[^>]*/>)(/?)([a-z?!][\w-]*)[^>]*>?")  # needs a partner
_UNREAD = re.compile(r"(?is)<!--.*?-->|<(script|style)\b.*?</\1>")
# The word alone, as a heading or a label: "## Solution", "**Note:**" or "Solution 2."
_LABEL = r"(?:[#*_ ]|<\w+>)*(?=[A-Z])(?i:{word}s?)(?:[*_ \d]|</\w+>)*(?:[:.]|$)"
_PICTURE = re.compile(r'!\[([^\]]*)\]\(([^"<>\n]+?\.\w+)\)')  # Markdown's own allows no space


def _our_blocks(state: StateBlock, number: int, end: int, only_asking: bool) -> bool:
    """Parse a note, a solution, a displayed formula or an @ line: a block rule of markdown-it."""
    line = state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]
    note = (word := state.env.get("private")) and re.match(rf"(?i){word}s?:\s*", line)
    if word and not note and re.match(_LABEL.format(word=word), line):
        raise ValueError(
            f"line {number + 1}: students would see this {word}. To hide it, begin the line with "
            rf"a plain {word.title()}: and to show it, write {word.title()}\: instead"
        )
    rest = state.getLines(number, end, state.blkIndent, False) if line[:1] in "$\\" else ""
    formula = _DISPLAYED.match(rest := rest.lstrip())
    is_formula = formula and not rest[formula.end() :].partition("\n")[0].strip()
    if only_asking:  # whether this line ends a paragraph
        return bool(note or is_formula) or line.startswith("@")
    if note:
        if state.level:
            raise ValueError(f"line {number + 1}: a {word} must not be indented or quoted")
        state.push("text", "", 0).content = f"\0{number + 1}\0"  # the parser leaves no other NUL
        state.bMarks[number] += state.tShift[number] + note.end()  # the rest is a paragraph
        state.tShift[number] = 0
    elif is_formula or line.startswith("@"):
        token = state.push("inline" if formula else "excerpt", "", 0)
        token.content = formula[0] if formula else line
        state.line = number + token.content.count("\n") + 1
        token.map, token.children = [number, state.line], []
        return True
    return False


def _our_spans(state: StateInline, only_asking: bool) -> bool:
    """Parse a formula, a picture or stray LaTeX within a line: an inline rule of markdown-it."""
    text = state.src[state.pos : state.posMax]
    if found := _DISPLAYED.match(text):
        kind, content = "math_block", next(filter(None, found.groups()))
    elif (found := _INLINE.match(text)) and _LATEX.search(state.src) and not _AMBIGUOUS.match(text):
        kind, content = "math_inline", found[1] or found[2]
    elif found := _PICTURE.match(text):
        kind, content = "html_inline", f'<img alt="{escape(found[1])}" src="{escape(found[2])}">'
    elif (found := _STRAY_LATEX.match(text)) and _LATEX.search(state.src):
        kind, content = "stray", found[0]
    else:
        return False
    if not only_asking:
        state.push(kind, "", 0).content = content
    state.pos += found.end()
    return True


def _finish(state: StateCore) -> None:
    """Check each token, and turn formulas and @ lines into HTML. An error names its line."""
    line = n_columns = 0
    try:
        for token in state.tokens:
            line = token.map[0] + 1 if token.map else line
            if token.type == "tr_open":
                row = state.src.split("\n")[line - 1].strip(" \t>")
                cells = re.split(r"(?<!\\)\|", row.strip("|"))
                has_norm = any(r"\|" in tex[0] for cell in cells for tex in _INLINE.finditer(cell))
                if len(cells) > (n_columns := n_columns or len(cells)) or has_norm:
                    raise ValueError(r"a bar ends a cell. Write \vert for |, and \Vert for \|")
            elif token.type == "table_close":
                n_columns = 0
            for part in token.children or [token]:
                n_breaks = part.content.count("\n") + part.type.endswith("break")
                _finish_part(part, state.env.get("line", line), state.env)
                line += n_breaks
        if unpaired := [tag for tags in state.env.get("open_tags", {}).values() for tag in tags]:
            line, tag = min(unpaired)
            raise ValueError(rf"{tag} is an HTML tag with no partner. For the sign <, write \<")
    except ValueError as error:
        raise ValueError(f"line {line}: {error}") from None


def _finish_part(part: Token, line: int, env: Any) -> None:
    if part.type.startswith(("stray", "math")) and re.search(r"\\(eq)?ref\b", part.content):
        raise ValueError(r"references are not supported. Use \tag{1}, and write (1) in the text")
    if part.type == "stray":
        if part.content[0] == "$":
            raise ValueError(rf"{part.content} is ambiguous, or never closed. Write \(x\) or \$5")
        raise ValueError(
            f"{part.content} is outside any formula, or its formula is never closed. Write a "
            "formula as $x$, and text in Markdown, such as *italic* or **bold**"
        )
    if part.type == "math_inline" and re.search(r"(?<!\\)%", part.content):
        raise ValueError(rf"% would cut ${part.content}$ short. Write \%")
    if part.type.startswith("html"):
        rows = enumerate(part.content.split("\n"), line)
        marked = "\n".join(re.sub(r"(?i)<img\b", f'<img data-at="{k}"', row) for k, row in rows)
        part.content = re.sub(r"(?s)<!--.*?-->", "", marked)
        if "<!--" in part.content:
            raise ValueError("a comment is never closed with -->")
        for tag in _TAG.finditer(_UNREAD.sub(lambda found: "\n" * found[0].count("\n"), marked)):
            opened = env.setdefault("open_tags", {}).setdefault(tag[2].lower(), [])
            place = line + tag.string.count("\n", 0, tag.start())
            opened[:] = opened[:-1] if tag[1] and opened else [*opened, (place, tag[0])]
        text = re.sub(r"(?is)<(script|style|pre|code)\b.*?</\1>|<[^>]*>", "", part.content)
        is_private = (word := env.get("private")) and re.search(rf"(?im)^\s*{word}s?:", text)
        if is_private or (_INLINE.search(text) and _LATEX.search(text)) or _DISPLAYED.search(text):
            raise ValueError("a formula, note or solution touches HTML. Put a blank line between")
    elif part.type == "image":
        part.attrs["data-at"] = line
    elif part.type.startswith("math"):
        kind = part.type.replace("_", " ")
        part.content = f'<span class="{kind}" data-at="{line}">{escape(part.content)}</span>'
        part.type = "html_inline"
    elif part.type == "excerpt":
        quoted = excerpts.quote(part.content, env.get("has_answers", False))
        is_html = part.content.startswith("@figure")
        part.content = quoted if is_html else MARKDOWN.render(quoted, {"line": line})
        part.type = "html_block"


# Without "lheading", a line of dashes is a break even when it follows text directly.
MARKDOWN = MarkdownIt().enable("table").disable("lheading")
MARKDOWN.block.ruler.before("table", "ours", _our_blocks, {"alt": ["paragraph", "blockquote"]})
MARKDOWN.inline.ruler.before("escape", "ours", _our_spans)
MARKDOWN.core.ruler.push("finish", _finish)
