"""The manual's examples print what it shows. Those on tables and marking have their own tests."""

import re

import pytest

from tests.support import ROOT
from tests.support.lab_cells import execute, solved
from tests.support.manual import blocks, outputs_of


@pytest.mark.parametrize("page", ["checks", "checks-any", "experiments"])
def test_the_examples_print_exactly_what_is_shown(page):
    shown, printed = zip(*outputs_of(page, names := {}), strict=True)
    assert printed == shown
    for name, function in names.items():
        if name.startswith("test_"):
            function()


def test_the_lessons_are_copied_as_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [(shown, printed)] = outputs_of("hosted")
    assert printed.replace(str(tmp_path.resolve()), "/home/you").replace("\\", "/") == shown


def test_a_labs_check_answers_as_shown():
    (_, answer), (_, shown) = blocks("labs")
    exec(answer, names := solved(1))
    with pytest.raises(AssertionError) as caught:
        execute(1, "laplacian-check", names)
    assert names["one_message"](caught.value) + "\n" == shown


@pytest.mark.slow
def test_fits_are_timed_as_shown_but_for_the_seconds():
    [texts] = outputs_of("performance")
    shown, printed = (re.sub(r"[\d.]+ s\n", "\n", text) for text in texts)
    assert printed == shown


def test_the_search_scores_as_shown():
    names = {}
    shown, printed = (
        [float(score) for score in re.findall(r"0\.\d+", "".join(texts))]
        for texts in zip(*outputs_of("embeddings", names), strict=True)
    )
    assert len(shown) == 4 and printed == pytest.approx(shown, abs=0.025)
    page = (ROOT / "docs/embeddings.md").read_text("utf-8")
    assert [key for key in names["after"] if f"`{key}`" not in page] == []
