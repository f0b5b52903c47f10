"""`dmlteach lab` in a folder that has everything already, against release 0.3.0, in wall time."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import (
    HERE,
    RELEASE,
    PeerUnavailable,
    Row,
    agree,
    faster,
    in_turns,
    skipped,
    unpacked_release,
)


def rows() -> Iterator[Row]:
    work, against = "A second `dmlteach lab --copy-only`", "release 0.3.0"
    try:
        with unpacked_release(RELEASE) as release, tempfile.TemporaryDirectory() as folder:
            ours = partial(copy, HERE.parent, Path(folder), "ours")
            theirs = partial(copy, release, Path(folder), "theirs")
            ours(), theirs()
            results = in_turns(ours, theirs, rounds=5, clock=time.perf_counter)
    except PeerUnavailable as why:
        yield skipped(work, against, why)
        return
    agree(all(": 0 files written" in said for _, said in results), "a second run wrote files")
    yield faster(work, against, results[0][0], results[1][0], 3)


def copy(package: Path, folder: Path, name: str) -> str:
    command = [sys.executable, "-m", "dmlteach", "lab", "--copy-only", name]
    # Jupyter keeps the notebooks' signatures in its data folder.
    env = os.environ | {"PYTHONPATH": str(package), "JUPYTER_DATA_DIR": str(folder / "jupyter")}
    return subprocess.check_output(command, cwd=folder, env=env, text=True)
