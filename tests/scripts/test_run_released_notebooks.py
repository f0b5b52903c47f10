import runpy

import nbformat
import pytest

from tests.support import ROOT

SCRIPT = runpy.run_path(str(ROOT / "scripts" / "run_released_notebooks.py"))
HEADING = f"### Your copies of the {SCRIPT['VERSION']} notebooks\n"


def test_the_changelogs_own_items_can_be_read():
    remedies = SCRIPT["remedies_in"]((ROOT / "CHANGELOG.md").read_text("utf-8"))
    assert remedies.keys() <= {path.name for path in (ROOT / "notebooks").rglob("*.ipynb")}


def test_items_may_wrap_and_repeat_and_the_section_ends_at_the_next_heading():
    changelog = f"""- `00_a.ipynb`: Replace `no` with `no`.
{HEADING}
- `01_a.ipynb`: `f` has changed. Replace `f(a,
  b)` with
  `g(a)`, and replace `c` with `d`.
- `01_a.ipynb`: Replace `e` with `f`.

## 0.2.0
- `02_a.ipynb`: Replace `no` with `no`.
"""
    remedy = [("f(a, b)", "g(a)"), ("c", "d"), ("e", "f")]
    assert SCRIPT["remedies_in"](changelog) == {"01_a.ipynb": remedy}
    with pytest.raises(SystemExit, match="not in the form"):
        SCRIPT["remedies_in"](f"{HEADING}\n- `01_a.ipynb` stops.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "remedy", "expected"),
    [
        ("import warnings; warnings.warn('old')", [], False),
        ("assert 1 == 2", [("2", "1")], True),
        ("assert 1 == 2", [("2", "3")], False),
        ("assert 1 < 2", [("2", "3")], False),
    ],
    ids=["not listed", "mended", "not mended", "listed without need"],
)
def test_exactly_the_listed_notebooks_must_need_their_remedies(code, remedy, expected):
    text = nbformat.writes(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]))
    assert SCRIPT["is_as_expected"]("lesson", text, remedy) is expected
