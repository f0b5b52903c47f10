"""Rerunning a lesson changes its file only where something has changed."""

import runpy

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from PIL import Image

from tests.support import ROOT

run = runpy.run_path(str(ROOT / "scripts" / "run_notebooks.py"))["run"]

# The pixels are the same on every run, and the bytes are not.
PICTURE = """
import io, os, IPython.display, PIL.Image, PIL.PngImagePlugin
(note := PIL.PngImagePlugin.PngInfo()).add_text("Software", os.urandom(8).hex())
PIL.Image.new("L", (4, 4), shade).save(png := io.BytesIO(), "png", pnginfo=note)
IPython.display.Image(png.getvalue())
"""


@pytest.mark.slow
def test_timings_and_figures_stay_until_the_code_changes(tmp_path):
    cells = [
        new_code_cell("shade = 1"),
        new_code_cell(PICTURE, metadata={"save_figure": "figure.png"}),
        new_code_cell("import time; time.time()", metadata={"tags": ["nbval-ignore-output"]}),
    ]
    nbformat.write(new_notebook(cells=cells), path := tmp_path / "lesson.ipynb")
    run(path)
    first = path.read_text("utf-8")
    run(path)
    assert path.read_text("utf-8") == first

    path.write_text(first.replace("shade = 1", "shade = 2"), "utf-8")
    run(path)
    assert nbformat.read(path, 4).cells[2].outputs != nbformat.reads(first, 4).cells[2].outputs
    with Image.open(tmp_path / "figure.png") as figure:
        assert figure.getpixel((0, 0)) == 2
