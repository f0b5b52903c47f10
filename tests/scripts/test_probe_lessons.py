"""The probe finds a wrong folded answer, and a claim that rests on its seed."""

import runpy

import nbformat
import numpy as np
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tests.support import ROOT

failures = runpy.run_path(str(ROOT / "scripts" / "probe_lessons.py"))["failures"]

STOP = "```python\nx = ...\n```\n<details>\n\n```python\nassert x > 1\n```\n</details>"


def test_it_lists_what_fails_and_goes_on(tmp_path):
    lucky = np.random.default_rng(0).random()
    cells = [
        new_code_cell("import numpy as np\nx = np.random.default_rng(0).random()"),
        new_markdown_cell(STOP),
        new_code_cell(f"assert x == {lucky}\nassert x < 1"),
        new_code_cell("assert dict(random_state=0)['random_state'] in (0, 1)"),
    ]
    nbformat.write(new_notebook(cells=cells), path := tmp_path / "lesson.ipynb")
    assert failures(path) == ["cell 1: x > 1"]
    assert failures(path, shift=1) == ["cell 1: x > 1", f"cell 2: x == {lucky}"]
    assert failures(path, shift=2)[-1].startswith("cell 3")
