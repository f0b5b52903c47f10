"""The slides and sheets agree with the lessons, and reach the right people."""

import base64
import contextlib
import io
import itertools
import os
import re

import nbformat
import pytest
from bs4 import BeautifulSoup
from PIL import Image

from dmlteach._course import excerpts, typeset
from dmlteach._course.handout import copy_lessons
from dmlteach._course.layout import lay_out_course
from dmlteach._support.resources import NOTEBOOKS, TERM
from dmlteach.cli import main
from tests.support import ROOT, manual
from tests.support.links import broken_links

DECKS = sorted(TERM.glob("slides/*.md"))
SHEETS = sorted(TERM.glob("sheets/*.md"))


def body_of(content):
    body = BeautifulSoup(content, "html.parser").body
    for part in body.select("script, noscript"):
        part.decompose()
    return body


def text_of(content):
    return " ".join(body_of(content).get_text().split())


def shown_and_cited(part):
    """The numbered equations and statements that it sets out, and those that its prose names."""
    shown = [f"({number})" for number in re.findall(r"\\tag\{(.*?)\}", part.get_text())]
    titles = [title.get_text() for title in part.select("blockquote > p:first-child > strong")]
    shown += re.findall(r"(?m)^(?:Result|Algorithm) \d+\.\d+", "\n".join(titles))
    prose = "".join(
        "•" if text.find_parent(class_=["math", "live"]) or text.find_parent("code") else text
        for text in part.find_all(string=True)
    )
    cited = set(re.findall(r"\([1-9]\d?\.\d\d?\)", prose))
    for kind, numbers in re.findall(r"(Result|Algorithm)s?((?:,?\s(?:and\s)?\d+\.\d+)+)", prose):
        cited |= {f"{kind} {number}" for number in re.findall(r"\d+\.\d+", numbers)}
    return shown, cited


@pytest.fixture(scope="module", params=DECKS, ids=lambda path: path.stem)
def lecture(request):
    """A deck's slides, and apart from them the text of their notes."""
    slides = body_of(typeset.deck(request.param.read_text("utf-8"))).select(".slides > section")
    return slides, [" ".join(slide.aside.extract().get_text().split()) for slide in slides]


def test_a_lecture_has_aims_a_summary_and_a_question_every_quarter_of_an_hour(lecture):
    slides, notes = lecture
    assert slides[0].h1 and (slides[1].h2.text, slides[-1].h2.text) == ("Aims", "Summary")
    minute = last_question = 0
    for slide, note in zip(slides, notes, strict=True):
        start, end, advice = re.fullmatch(r"Minute (\d+) to (\d+)\. (.*)", note).groups()
        assert minute == int(start) < int(end)
        minute = int(end)
        assert len(re.findall(r"[.?!][\"”)]?(?: |$)", advice)) >= 2, note
        assert len(advice.split()) >= 12, note
        last_question = minute if slide["class"] == ["question"] else last_question
        assert minute - last_question <= 15 + 5, note  # a break may lie between two
    assert 84 <= minute <= 88 and any("if short" in note for note in notes)


def test_every_figure_has_its_description_and_its_claim_beneath_it(lecture):
    figures = [
        figure for slide in lecture[0] for figure in slide.select("section > :is(img, .live)")
    ]
    assert figures
    for figure in figures:
        assert len((figure.img or figure)["alt"].split()) >= 5
        assert len(figure.find_next_sibling().get_text().split()) >= 5, figure.parent.h2
        assert figure.get("style") != "--lines: 1.00", "its lesson has no size of text: rerun it"


def test_a_deck_shows_all_that_it_cites(lecture):
    shown, cited = zip(*map(shown_and_cited, lecture[0]), strict=True)
    assert set().union(*cited) - set().union(*shown) == set()


@pytest.mark.parametrize("has_answers", [False, True])
def test_every_exercise_shows_all_that_it_cites_once(has_answers):
    source = ""
    for lesson, place in itertools.product(range(22), range(1, 10)):
        with contextlib.suppress(ValueError):
            source += excerpts.exercise(f"{lesson}.{place}") and f"@exercise {lesson}.{place}\n"
    exercises = body_of(typeset.page(source, has_answers)).select("body > .exercise")
    assert len(exercises) == source.count("@") > 80
    for exercise in exercises:
        shown, cited = shown_and_cited(exercise)
        assert sorted(shown) == sorted({*shown, *cited}), exercise.strong


def test_what_an_exercise_cites_comes_with_it_and_so_does_what_that_cites(monkeypatch):
    lesson = [
        "**1.** Use (4.1), Results 4.1 and 4.2, and (4.1), but not $f(4.5)$ or `f(4.5)`."
        "<details><summary>Answer</summary>By (4.1), (4.4) and Algorithm 4.1.</details>",
        "> **Result 4.1 (one).** By Result 4.2 and (4.2),\n> $$x \\tag{4.3}$$\n\nBy (4.5).",
        "> **Result 4.2 (two).** Like Result 4.1, with (4.3).",
        "> **Algorithm 4.1 (three).** Apply Result 4.1.",
        *(f"$$x \\tag{{4.{k}}}$$" for k in (1, 2, 4, 5)),
    ]
    monkeypatch.setattr(excerpts, "_texts", lambda _: lesson)
    exercise = body_of(typeset.page("@exercise 4.1", has_answers=True))
    solution = exercise.select_one(".solution").extract()
    asked = ["(4.1)", "(4.2)", "(4.3)", "Result 4.1", "Result 4.2"]
    assert sorted(shown_and_cited(exercise)[0]) == asked
    assert shown_and_cited(solution)[0] == ["(4.4)", "Algorithm 4.1"]


def test_a_result_and_an_algorithm_are_quoted_whole_and_alone():
    result, algorithm = slides_of("@result 4.1\n---\n@algorithm 4.1")
    assert shown_and_cited(result)[0][-1] == "Result 4.1" and "Proof" not in result.get_text()
    assert shown_and_cited(algorithm)[0][-1] == "Algorithm 4.1" and algorithm.select("ol > li")[1]


def test_a_figure_is_described_by_its_lessons_caption():
    lesson = nbformat.read(next(NOTEBOOKS.glob("04_*.ipynb")), 4)
    (cell,) = (cell for cell in lesson.cells if cell.id == "22a6d6ff")
    picture, caption = cell.outputs
    (slide,) = slides_of("@figure 4 22a6d6ff")
    assert slide.img["alt"] == caption.data["text/plain"]
    height = Image.open(io.BytesIO(base64.b64decode(picture.data["image/png"]))).height
    assert slide.img["style"] == f"--lines: {height / caption.metadata.smallest_text:.2f}"


@pytest.mark.parametrize(
    "line",
    [
        *("@equation 4.99", "@equation 99.1", "@figure 4 gone", "@exercise 4.9"),
        *("@derivation 1.1", "@result 4.99", "@algorithm 1.99", "@x"),
    ],
)
def test_what_the_lessons_do_not_have_is_an_error(line):
    with pytest.raises(ValueError, match="^line 2: "):
        typeset.page(f"Text\n{line}")
    assert line in text_of(typeset.page(f"```\n{line}\n```"))


def test_an_equation_is_the_lessons_own_and_not_one_whose_number_begins_alike():
    assert excerpts.equation("4.1").startswith("P^* = ") and "clip" in excerpts.equation("4.14")


@pytest.mark.parametrize("sheet", SHEETS, ids=lambda path: path.stem)
def test_a_sheet_has_the_questions_and_only_its_solutions_have_the_answers(sheet):
    source = sheet.read_text("utf-8")
    asked, solved = (text_of(typeset.page(source, has_answers)) for has_answers in (False, True))
    for number in re.findall(r"@exercise (\S+)", source):
        question, answer = (text_of(typeset.page(text)) for text in excerpts.exercise(number))
        assert question in asked and answer in solved and answer not in asked


def test_students_get_no_notes_or_solutions_and_all_links_work(tmp_path):
    copy_lessons(theirs := tmp_path / "student")
    lay_out_course(ours := tmp_path / "lecturer")
    pages = {path.relative_to(theirs).as_posix() for path in theirs.rglob("*.html")}
    assert len(pages) == 10 + 5 + 1 and not list(theirs.rglob("week*.md"))
    assert len(list(ours.glob("sheets/solutions/*.html"))) == 5
    note = b"Minute 0 to "
    assert note in (ours / "slides/week01.html").read_bytes()
    assert note not in (bare := (theirs / "slides/week01.html").read_bytes())
    assert (ours / "slides/without-notes/week01.html").read_bytes() == bare
    assert broken_links(theirs) == broken_links(ours) == []


def test_a_lecturers_edits_are_built_and_never_overwritten(tmp_path, capsys):
    lay_out_course(tmp_path)
    source, page = tmp_path / "slides/week01.md", tmp_path / "slides/week01.html"
    source.write_bytes("\ufeff# Ours é\r\n\r\n---\r\n\r\n+ @equation 4.14\r\n".encode())
    assert main(["build", str(source)]) == 0
    built = page.read_bytes()
    assert "Ours é" in text_of(built) and "operatorname{clip}" in text_of(built)
    (tmp_path / "sheets/sheet2.html").unlink()
    (tmp_path / "slides/without-notes/week01.html").unlink()  # the stock one must not come back
    assert lay_out_course(tmp_path).written == [tmp_path / "sheets/sheet2.html"]

    source.write_text("@figure 4 gone")
    assert main(["build", str(source)]) and page.read_bytes() == built
    assert "22a6d6ff" in capsys.readouterr().err
    source.write_text("# Ours")
    page.write_text("by hand")
    assert main(["build", str(source)]) and page.read_text() == "by hand"


def slides_of(source, **options):
    soup = BeautifulSoup(typeset.deck(source, has_notes=False, **options), "html.parser")
    return soup.select(".slides section")


@pytest.mark.parametrize("fence", ["```", "~~~", "$$"])
@pytest.mark.parametrize("line", ["+ C b", "Note: slow", "---", "@equation 4.1"])
def test_nothing_inside_code_or_a_formula_is_taken_for_markup(fence, line):
    (slide,) = slides_of(f"Before\n{fence}\na\n{line}\n{fence}\n\nAfter")
    assert line in slide.get_text() and "After" in slide.get_text()
    assert not slide.select(".fragment")


@pytest.mark.parametrize(
    "hidden",
    [
        *(f"{start} secret\n\nsecret" for start in ("Note:", "notes:", " NOTE: 2 min.")),
        "Note:\n- secret",
        '<aside class="notes">secret</aside>',
        "<!--\n## secret\n\nNote: secret\n\n---\n-->",
        "\nText <!-- secret --> text",
    ],
)
@pytest.mark.parametrize("before", ["One", "- One", "+ One", "> One", "| One |\n|---|\n| a |"])
def test_notes_and_comments_reach_no_student(before, hidden):
    first, second = slides_of(f"{before}\n{hidden}\n\n---\nTwo")
    assert "One" in first.get_text() and "secret" not in f"{first}{second}"


def test_items_wait_for_a_key_and_the_notes_keep_the_time():
    (slide,) = slides_of("+ a\n+ b\n\n  $$x$$")
    assert [item.get_text().split() for item in slide.select(".fragment")] == [["a"], ["b", "x"]]
    deck = body_of(typeset.deck("A\nNote: 44 min. Go.\n---\nB\n---\nC\n\nnotes: 6 minutes Stop."))
    notes = [note.get_text().strip() for note in deck.select("aside")]
    assert notes == ["Minute 0 to 44. Go.", "", "Minute 44 to 50. Stop."]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"a \(x_1\) b \[y_2\] c $$z$$.", "a ⟨x_1⟩ b ⟦y_2⟧ c ⟦z⟧."),
        (
            r"$ x $, 3$\times$4, $2$ and $2 * x$, $a * b$",
            r"⟨x⟩, 3⟨\times⟩4, ⟨2⟩ and ⟨2 * x⟩, ⟨a * b⟩",
        ),
        ("$5-$10, or $20", "$5-$10, or $20"),
        ("$5 and $10\n\n$x$\n\n<p>$5 or $6</p>", "$5 and $10 ⟨x⟩ $5 or $6"),
        ("| $5 | $x$ |\n|---|---|", "$5 ⟨x⟩"),
        (r"k\<n and d>2, a < b, x<3, `f(<m>)`, <b>c</b><br>", "k<n and d>2, a < b, x<3, f(<m>), c"),
        (r"\$5 for $x$, \$y or $\$3$, in US\$.", r"$5 for ⟨x⟩, $y or ⟨\$3⟩, in US$."),
        ("`$x$` and $a<b$ in C:\\data", "$x$ and ⟨a<b⟩ in C:\\data"),
        ("So\n\\[\na\n- b\n\\]\nholds", "So ⟦a - b⟧ holds"),
        ("> $$\n> a\n> + b\n> $$", "⟦a + b⟧"),
        (
            "\\begin{align*}\na \\\\[2pt]\n+ b\n\\end{align*}",
            r"⟦\begin{align*} a \\[2pt] + b \end{align*}⟧",
        ),
        ("\\newcommand{\\R}[1]{#1}\n# $\\R{x}$", r"⟦\newcommand{\R}[1]{#1}⟧ ⟨\R{x}⟩"),
    ],
)
def test_formulas_are_read_as_latex_users_write_them_and_prices_stay_prices(source, expected):
    typeset.check_formulas(page := typeset.page(source))
    for formula in (body := body_of(page)).select(".math"):
        marks = " ⟦{}⟧" if "block" in formula["class"] else "⟨{}⟩"
        formula.string = marks.format(formula.text.strip())
    assert " ".join(body.get_text().replace("⟧", "⟧ ").split()).replace(" .", ".") == expected


def test_a_lecturers_pictures_are_taken_in_wherever_they_are(tmp_path):
    for name in ("my plot (1).PNG", "a:b.png", "plot.svg"):
        (tmp_path / name).write_bytes(b"pixels")
    for source, kind in [
        ("![](my plot (1).PNG)", "png"),
        ('![A](<my plot (1).PNG> "title")', "png"),
        ("![](my%20plot%20(1).PNG)", "png"),
        ("![](a:b.png)" if os.name == "posix" else "![](./my plot (1).PNG)", "png"),  # like a drive
        (f"![]({tmp_path / 'plot.svg'})", "svg+xml"),
        (r'<img width=50 src=".\plot.svg">', "svg+xml"),
    ]:
        (slide,) = slides_of(source, folder=tmp_path)
        assert slide.img["src"] == f"data:image/{kind};base64,cGl4ZWxz"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (r"$\frac{1}$", "end of input"),
        ("- $a\nb$ and\n" + r"$\nosuch$", r"Undefined control sequence: \nosuch"),
        (r"\begin{itemize} \item a \end{itemize}", "No such environment: itemize"),
        (r"$\includegraphics{a.png}$", "cannot stand in a formula"),
        ("| a |\n|---|\n| $x^$ |", "Expected group"),
        ("Note: $x^$", "Expected group"),
        *((text, "never closed") for text in ("a $x + y", "$$ x", r"\(x", r"\begin{align} x")),
        *((text, r"\$5") for text in (r"$2 \times 2 $ and $n$", r"$2\times$4", "5$ or 10$")),
        *((text, r"\$5") for text in ("$5 for $x$", "$5-$10 for $x$", "$HOME or $PATH", "$ x")),
        *((text, "references are not") for text in (r"See \eqref{a}", r"$\ref{a}$")),
        *((text, r"write \<") for text in ("We need k<n and d>2", "fit(<matrix>, y)", "a</b>")),
        *((text, r"write \<") for text in ("<b>a</b>\nif a<b and c>d", "<div>\nk<n, d>2</div>")),
        *((f"Note: {time}.", "whole minutes") for time in ("2.5 min", "90 sec", "1-2 min")),
        *((f"Note: {time}.", "whole minutes") for time in ("2 min 30", "**2 min**", "3 minima")),
        ("| a | b |\n|---|---|\n| $5 | $\\|A\\|_F$ |", r"\Vert"),
        (r"\textbf{bold}", "outside any formula"),
        ("$5% x$", r"Write \%"),
        ("| a | b |\n|---|---|\n| $|x|$ | c |", r"Write \vert"),
        ("| a |\n|---|\n| $\\|w\\|$ |", r"\Vert"),
        ("| a |\n|---|\n| \\(\\|w\\|\\) |", r"\Vert"),
        ("<!-- open", "never closed"),
        ("<center>$x$</center>", "blank line"),
        ("<p class='aside'>Note: a", "blank line"),
        ("<p>Note: a", "would see this note"),
        *((label, "would see this note") for label in ("**Note:** a", "a\n*Notes*: b", "## Note")),
        (r"\emph{a}", "*italic*"),
        ("- a\n\n  Note: b", "indented"),
        *((f"a\n![]({name})", f"{name} is no picture") for name in ("gone.png", "plot.pdf")),
        ("![](https://example.org/a.png)", "Save it beside the source"),
        ("<div>\n<img src=gone.png></div>", "gone.png is no picture"),
    ],
)
def test_what_cannot_be_shown_is_refused_by_its_line(mistake, message, tmp_path, capsys):
    (folder := tmp_path / "slides").mkdir()
    (folder / "plot.pdf").write_bytes(b"%PDF")
    text = f"# Ours\n\n$$\nx\n$$\n@equation 4.7\n\n---\n\n{mistake}"
    (folder / "ours.md").write_text(f"{text}\n\nThe end.\n")
    assert main(["build", str(folder / "ours.md")]) and not list(folder.rglob("*.html"))
    error = capsys.readouterr().err
    assert f"ours.md: line {len(text.splitlines())}: " in error and message in error


@pytest.mark.parametrize("end", ["## Next", "---", "@exercise 1.1"])
@pytest.mark.parametrize(
    "start", ["Solution: secret", "solution:\n\nsecret", "Solution: $$secret$$"]
)
def test_a_lecturers_own_solution_is_only_in_the_solutions(start, end):
    source = f"1. Ask\n{start}\n\n- secret\n\n@equation 4.14\n{end}\n\nPublic\n\nSolution: last"
    assert text_of(typeset.page(source)) == text_of(typeset.page(f"1. Ask\n{end}\n\nPublic"))
    first, last = body_of(typeset.page(source, has_answers=True)).select("body > .solution")
    assert first.text.count("secret") == 2 and "clip" in first.text and "Public" not in first.text
    assert last.text.split() == ["Solution", "last"]


@pytest.mark.parametrize(
    "label",
    ["**Solution:**", "**Solution.**", "### Solution\n", "Solution 2.", "<b>SOLUTION</b>:"],
)
def test_a_solution_under_another_label_is_asked_about(label):
    with pytest.raises(ValueError, match="^line 2: students would see this solution"):
        typeset.page(f"Ask\n{label} secret")


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        (r"**Solution\:** a", "Solution: a"),
        ("Solutions are due on Friday.", "Solutions are due"),
        ("solution. Then stop", "solution. Then"),
    ],
)
def test_the_word_solution_can_be_shown(line, shown):
    assert shown in body_of(typeset.page(f"Find the\n{line}")).text


def test_a_solution_that_would_swallow_the_next_question_is_refused():
    with pytest.raises(ValueError, match="^line 2: .*Put ---"):
        typeset.page("(a) Ask\nSolution: one\n\n(b) Ask\nSolution: two")


@pytest.mark.parametrize("next_slide", ["## Next", "Next\nNote: 2 min."])
def test_a_note_that_would_swallow_the_next_slide_is_refused(next_slide):
    with pytest.raises(ValueError, match="^line 2: .*Put ---"):
        typeset.deck(f"One\nNote: 1 min.\n\n{next_slide}")


def test_build_makes_all_that_it_can_and_reports_each_failure(tmp_path, capsys):
    sources = {
        "sheets/indented.md": "1. Ask\n\n   Solution: a",
        "sheets/html.md": "<div>\nSolution: a</div>",
        "elsewhere.md": "Ask\n\nSolution: a",
        "sheets/good.md": "Ask\n\nSolution: a",
    }
    (tmp_path / "sheets").mkdir()
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    assert main(["build", *(str(tmp_path / name) for name in ["gone.md", *sources])]) == 1
    assert [path.name for path in tmp_path.rglob("*.html")] == ["good.html"] * 2
    said = capsys.readouterr()
    assert len(said.out.splitlines()) == 2
    reasons = ["gone.md", "line 3: a solution must not", "touches HTML", "line 3: only a source"]
    assert all(part in line for part, line in zip(reasons, said.err.splitlines(), strict=True))


def test_all_that_a_released_deck_or_sheet_quotes_still_builds():
    quoted = sorted(ROOT.glob("tests/released/*/quoted.txt"))
    page = typeset.page("".join(path.read_text() for path in quoted), has_answers=True)
    assert len(body_of(page).select(".math")) > 500
    assert not body_of(page).select(".exercise .exercise")


def test_the_manuals_examples_give_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    n_commands = 0
    for kind, block in manual.blocks("lecturers"):
        if kind == "markdown":
            (tmp_path / "term/slides/extra.md").write_text(block, "utf-8")
        for arguments, output in manual.commands(block):
            main(arguments)
            said = "".join(capsys.readouterr()).replace(f"{tmp_path}{os.sep}", "")
            # The count of files changes with every page that the manual gains.
            said, output = (re.sub(r"\d+ files", "files", text) for text in (said, output))
            assert said.replace(os.sep, "/") == output
            n_commands += 1
    assert n_commands >= 2
