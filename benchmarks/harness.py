"""What the benchmarks share: result rows, timing, peak memory, old releases and the peers."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import minmax_scale
from threadpoolctl import threadpool_limits

from dmlteach import datasets

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = HERE.parent / ".envs"
RELEASE = "06256ed"  # the last one, 0.3.0

# The pip commands that install each peer, with libraries old enough for it.
PEERS = {
    "pylmnn": [
        [
            "numpy==1.26.4",
            "scipy==1.10.1",
            "scikit-learn==1.7.2",
            "matplotlib==3.9.4",
            "six",
            "decorator",
            "setuptools<82",
        ],
        # Left to resolve these itself, pip backtracks for many minutes.
        ["--no-deps", "PyLMNN==1.6.4", "GPy==1.13.2", "GPyOpt==1.2.6", "paramz==0.9.6"],
    ],
    "metric-learn": [["metric-learn==0.7.0", "scikit-learn==1.7.2"]],
    "pydml": [
        [
            "numpy==1.23.5",
            "scipy==1.13.1",
            "scikit-learn==1.7.2",
            "Cython",
            "setuptools<82",
            "wheel",
            "pandas<2.3",
            "matplotlib<3.10",
            "seaborn",
            "six",
        ],
        ["--no-build-isolation", "--no-deps", "pyDML==0.1.0"],
    ],
    "faiss": [["faiss-cpu==1.16.1"]],
    "pytorch-metric-learning": [["torch==2.13.0", "pytorch-metric-learning==2.9.0"]],
}


class Row(NamedTuple):
    """One line of the report. ``met`` is None for a row that was skipped or has no target."""

    work: str
    against: str
    measured: str
    target: str
    met: bool | None


class PeerUnavailable(Exception):
    """A peer or a release is not to be had. Catch it, and yield a `skipped` row."""


def faster(
    work: str, against: str, ours: float, theirs: float, target: float | None, note: str = ""
) -> Row:
    """We should be at least ``target`` times as fast as the reference."""
    measured = f"{theirs / ours:.3g}× faster ({_times(ours, theirs, note)})"
    if target is None:
        return Row(work, against, measured, "", None)
    return Row(work, against, measured, f"at least {target:g}×", theirs / ours >= target)


def within(
    work: str, against: str, ours: float, floor: float, target: float, note: str = ""
) -> Row:
    """We should take at most ``target`` times the time of the reference."""
    measured = f"{ours / floor:.3g}× its time ({_times(ours, floor, note)})"
    return Row(work, against, measured, f"at most {target:g}×", ours / floor <= target)


def under(work: str, megabytes: float, limit: float) -> Row:
    return Row(work, "peak memory", f"{megabytes:.0f} MB", f"under {limit:g} MB", megabytes < limit)


def skipped(work: str, against: str, why: object) -> Row:
    return Row(work, against, f"skipped: {why}", "", None)


def _times(ours: float, theirs: float, note: str) -> str:
    return f"{ours:.3g} s against {theirs:.3g} s" + (f"; {note}" if note else "")


def agree(condition: Any, what: str) -> None:
    """Stop before a time is reported for answers that differ."""
    if not condition:
        raise AssertionError(f"The answers do not agree: {what}")


def scaled(name: str) -> tuple[np.ndarray, np.ndarray]:
    X, y = datasets.load(name)
    return minmax_scale(X), y


def best_time(
    work: Callable[[], Any], repeats: int = 5, clock: Callable[[], float] = time.process_time
) -> tuple[float, Any]:
    """Return the least time of ``repeats`` calls, by default CPU time, and the last result.

    The least leaves out compilation. With ``repeats=1``, compile beforehand.
    """
    times = []
    for _ in range(repeats):
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), result


def in_turns(*works: Callable[[], Any], rounds: int, **clock: Any) -> list[tuple[float, Any]]:
    """Return `best_time` of each work. They take turns, so that a slow spell meets them all."""
    runs = [[best_time(work, 1, **clock) for work in works] for _ in range(rounds)]
    return [min(results, key=lambda run: run[0]) for results in zip(*runs, strict=True)]


def on_threads(n_threads: int, work: Callable[[], Any]) -> Callable[[], Any]:
    def limited() -> Any:
        with threadpool_limits(n_threads):
            return work()

    return limited


def peak_megabytes(code: str) -> float:
    """Run ``code`` in a new Python, and return the peak resident memory of that whole process."""
    # Linux's getrusage would also count what this, the parent process, held when it forked.
    report = (
        "\nimport pathlib, re, psutil, sys\n"
        "status = pathlib.Path('/proc/self/status')\n"
        "if status.exists():\n"
        "    print(1024 * int(re.search(r'VmHWM:\\s*(\\d+)', status.read_text())[1]))\n"
        "elif sys.platform == 'win32':\n"
        "    print(psutil.Process().memory_info().peak_wset)\n"
        "else:\n"
        "    import resource\n"
        "    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)\n"
    )
    done = subprocess.run(
        [sys.executable, "-c", code + report],
        cwd=HERE,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return int(done.stdout.split()[-1]) / 1e6


@contextmanager
def unpacked_release(commit: str) -> Iterator[Path]:
    """Yield a temporary folder that holds this commit's files, to put on ``PYTHONPATH``."""
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "release.zip")
        command = ["git", "archive", f"--output={archive}", commit]
        if subprocess.run(command, cwd=HERE.parent, capture_output=True).returncode:
            raise PeerUnavailable("it needs the git history")
        shutil.unpack_archive(archive, folder)
        yield Path(folder)


def run_peer(peer: str, script: str, **arrays: Any) -> dict[str, np.ndarray]:
    """Run ``peers/<script> IN.npz OUT.npz`` on one thread, in the peer's own environment.

    The script times its own work, and saves that with its answers. Returns what it saved.
    """
    python = _peer_python(peer)
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        given, answer = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(given, **arrays)
        command = [python, "-W", "ignore", HERE / "peers" / script, given, answer]
        subprocess.run(command, env=one_thread, stdout=subprocess.DEVNULL, check=True)
        with np.load(answer) as saved:
            return dict(saved)


@functools.cache
def _peer_python(peer: str) -> Path:
    folder = ENVIRONMENTS / peer
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    ready, recipe = folder / "ready", repr(PEERS[peer])
    if not (ready.exists() and ready.read_text() == recipe):
        print(f"Installing {peer} in an environment of its own ...", file=sys.stderr)
        venv.create(folder, with_pip=True)
        for arguments in PEERS[peer]:
            done = subprocess.run(
                [python, "-m", "pip", "install", "-q", *arguments], capture_output=True, text=True
            )
            if done.returncode:
                raise PeerUnavailable(
                    f"{peer} would not install ({done.stderr.strip().splitlines()[-1]})"
                )
        ready.write_text(recipe)
    return python
