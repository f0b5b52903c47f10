"""The package as a user gets it: installed in a new environment, and run from another folder."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from dmlteach._course.handout import copy_lessons
from tests.support import ROOT
from tests.support.links import broken_links

pytestmark = [pytest.mark.install, pytest.mark.timeout(1800)]


def run(*command, cwd=None, **variables):
    done = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": ""} | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The folder of commands of one new environment, which both installs use in turn."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder / ("Scripts" if os.name == "nt" else "bin")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_package_works_from_any_folder(source, scripts, tmp_path):
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    pip = (scripts / "python", "-m", "pip")
    run(*pip, "uninstall", "--yes", "dmlteach")
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", package)

    where = run(scripts / "python", "-c", "import dmlteach; print(dmlteach.__file__)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(scripts.parent)

    # JupyterLab starts, prints its settings and ends; the browser tests go on from there.
    assert "root_dir" in run(
        scripts / "dmlteach", "lab", "mine", "--", "--show-config", cwd=tmp_path
    )
    copy_lessons(tmp_path / "from the checkout")
    assert files_in(tmp_path / "mine") == files_in(tmp_path / "from the checkout")
    assert (tmp_path / "mine" / "docs" / "notation.md").is_file()
    assert (tmp_path / "mine" / "CHANGELOG.md").is_file()
    assert broken_links(tmp_path / "mine") == []
    run(scripts / "dmlteach", "course", "course", cwd=tmp_path)
    assert len(list((tmp_path / "course" / "source").rglob("*.ipynb"))) == len(
        list((ROOT / "notebooks" / "labs").glob("*.ipynb"))
    )
    assert broken_links(tmp_path / "course") == []

    about = run(scripts / "python", "-m", "pip", "show", "--files", "dmlteach", cwd=tmp_path)
    assert str(Path("licenses", "data", "LICENSE")) in about

    table = run(scripts / "dmlteach", "reproduce", "table2", "--quick", cwd=tmp_path)
    assert "wine" in table and "TPDML" in table

    lesson = "10_reproducing_table_2.ipynb"  # it needs the data sets and the stored results
    run(
        scripts / "python",
        "-m",
        "pytest",
        "--nbval",
        "--nbval-current-env",
        lesson,
        cwd=tmp_path / "mine",
    )
