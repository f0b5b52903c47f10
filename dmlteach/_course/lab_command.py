"""``dmlteach lab``, the student's command."""

import argparse
import os
import signal
import subprocess
import sys
import textwrap
from datetime import date
from itertools import count
from pathlib import Path

from dmlteach._course.handout import copy_lessons, is_damaged, outdated, report

_FIRST_LESSON = "01_why_learn_a_distance.ipynb"


def add_commands(commands: argparse._SubParsersAction) -> None:
    lab = commands.add_parser(
        "lab",
        help="copy the lessons and labs to a folder, and open JupyterLab",
        description="Copy the lessons, labs and manual to DIR, never over a file that is there, "
        "and open lesson 01 in JupyterLab. For a fresh copy of a lesson, rename yours and run this "
        "again.",
        epilog="Whatever follows -- goes to JupyterLab: dmlteach lab -- --no-browser --port 8899",
    )
    lab.add_argument(
        "directory",
        nargs="?",
        type=Path,
        default=Path("dmlteach-lessons"),
        metavar="DIR",
        help="default: %(default)s",
    )
    lab.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    lab.add_argument(
        "--newer", action="store_true", help="put a fresh copy of everything in DIR/newer-DATE"
    )
    lab.set_defaults(run=_lab)


def _lab(args: argparse.Namespace) -> int:
    directory = Path(os.path.realpath(args.directory))
    inside = f"{_newer_folder(directory).name}/" if args.newer else ""
    _copy(directory / inside)
    if args.copy_only:
        return 0
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        f"--ServerApp.root_dir={directory}",
        f"--LabApp.default_url=/lab/tree/{inside}{_FIRST_LESSON}",
        *args.after_dashes,
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in most containers
        command.append("--allow-root")
    # Prefer this environment's kernel: a python3 in the user's home folder may be another Python.
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")
    if os.name == "posix":
        os.execv(sys.executable, command)  # so that Ctrl-C and every other signal are Jupyter's
    # Ignore Ctrl-C here. It reaches Jupyter too, and this process would kill Jupyter on stopping.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command)


def _newer_folder(directory: Path) -> Path:
    """Return the first of today's folders that holds nothing of an earlier edition."""
    names = (f"newer-{date.today()}" + (f"-{n}" if n > 1 else "") for n in count(1))
    return next(directory / name for name in names if not outdated(directory / name))


def _copy(directory: Path) -> None:
    report(copy_lessons(directory), directory)
    paths = outdated(directory)
    damaged = [path for path in paths if is_damaged(path)]
    news = []
    if damaged:
        news += [f"Damaged: {_listed(damaged, directory)}. For a fresh copy, rename it and rerun."]
    if older := [path for path in paths if path not in damaged]:
        news += [f"This dmlteach has newer versions of {_listed(older, directory)}."]
        news += ["Yours are left as they are."]
        current = [path for path in sorted(directory.glob("newer-*/")) if not outdated(path)]
        if current:
            news += [f"The new ones are in {current[-1].name}."]
        else:
            news += ["To get the new ones in a folder beside them, run this again with --newer."]
    if news:
        print(textwrap.fill(" ".join(news), 100, break_on_hyphens=False), flush=True)


def _listed(paths: list[Path], directory: Path) -> str:
    return ", ".join(path.relative_to(directory).as_posix() for path in paths)
