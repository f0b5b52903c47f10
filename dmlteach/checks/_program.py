"""A solver in any language: a program that reads and writes CSV files."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from scipy.sparse import issparse

from dmlteach._support.validation import Floats, check_number
from dmlteach.checks._calling import NoAnswer, OutOfTime

_STDERR_SHOWN, MAX_ANSWER = 1000, 30_000_000  # bytes
MAX_ENTRIES = 10_000_000  # of an input, which is written out in full even if it is sparse


def program(command: Sequence[str | os.PathLike], *, time_limit: float = 10) -> Callable[..., Any]:
    """Make a solver of a command, which is run once for each problem, without a shell.

    The command is given one more argument: a folder that holds ``NAME.csv`` for each input, to 17
    digits. A vector is a column, and labels that are text become class numbers. The program writes
    ``answer.csv`` in that folder, and for further variables ``answer2.csv`` and so on. In
    place of numbers, ``answer.csv`` may hold the word infeasible or unbounded.

    Called as ``solver(Z, C)`` or ``solver(X, y)``, the solver gives the files those names, so it
    also serves as the ``solver`` of an estimator.

    Parameters
    ----------
    command : list of str
        The program and its arguments, such as ``["./solver", "--flag"]``.
    time_limit : float
        The seconds after which a run is ended. The ``time_limit`` of a check takes its place.
    """
    if isinstance(command, str | os.PathLike) or not command:
        raise TypeError(f"command must be a list, such as ['./solver', '--flag']; got {command!r}.")
    check_number("time_limit", time_limit)
    name, *arguments = map(str, command)
    if not (path := shutil.which(name) or shutil.which(f"{name}.exe")):
        raise FileNotFoundError(
            f"{name!r} is not a program that can be run. Give its path, as in ./solver, and make "
            "it executable; for a script, name its interpreter first."
        )
    return Program((os.path.abspath(path), *arguments), time_limit)


@dataclass(frozen=True)
class Program:
    command: tuple[str, ...]
    time_limit: float

    def __call__(self, *given: Any, **inputs: Any) -> Any:
        if given:
            inputs |= zip("Xy" if np.ndim(given[-1]) else "ZC", given, strict=True)
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), inputs)
            tail = bytearray()
            try:
                self._run(folder, tail)
                more = (Path(folder, f"answer{number}.csv") for number in itertools.count(2))
                paths = [Path(folder, "answer.csv"), *itertools.takewhile(Path.exists, more)]
                return tuple(map(_read, paths)) if paths[1:] else _read(paths[0])
            except NoAnswer as error:
                end = tail.decode(errors="replace").strip()
                raise type(error)(f"{error}: its stderr ends {end!a}" if end else error) from None

    def _run(self, folder: str, tail: bytearray) -> None:
        nothing, command = subprocess.DEVNULL, [*self.command, folder]
        process = reader = None
        try:
            # In a session of its own, whatever the program starts can be ended with it.
            streams = {"stdin": nothing, "stdout": nothing, "stderr": subprocess.PIPE}
            process = psutil.Popen(command, start_new_session=True, **streams)
            reader = threading.Thread(target=_keep_tail, args=(process.stderr, tail), daemon=True)
            reader.start()
            status = int(process.wait(self.time_limit))
        except psutil.TimeoutExpired:
            raise OutOfTime(f"the program did not finish in {self.time_limit:g} s") from None
        finally:
            # End the program. If Ctrl-C came before Popen returned, find it among our children.
            for started in [process] if process is not None else psutil.Process().children():
                with suppress(psutil.Error):
                    if started is process or folder in started.cmdline():
                        _end(started)
            if reader is not None and reader.is_alive():
                reader.join(1)
        if status:
            how = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
            raise NoAnswer(f"the program {how}")


def _end(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):  # it has exited, unless time ran out or Ctrl-C came
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _keep_tail(stream: Any, tail: bytearray) -> None:
    with stream:
        while chunk := stream.read1(2**16):
            tail[:] = (tail + chunk)[-_STDERR_SHOWN:]


def _write(folder: Path, inputs: dict[str, Any]) -> None:
    names = [name.lower() for name in inputs]
    for name, value in inputs.items():
        if names.count(name.lower()) > 1 or re.fullmatch(r"answer\d*", name.lower()):
            raise ValueError(
                f"{name}.csv would be one file with another input's, or the answer's, where letter "
                "case does not count. Rename that input."
            )
        if np.prod(np.shape(value)) > MAX_ENTRIES:
            raise ValueError(f"{name} has over {MAX_ENTRIES:,} entries. Check on smaller inputs.")
        table = np.atleast_1d(value.toarray() if issparse(value) else value)
        if table.dtype.kind not in "fiub":
            table = np.unique(table, return_inverse=True)[1]
        np.savetxt(folder / f"{name}.csv", table, "%.17g", ",")


def _read(path: Path) -> Floats | str:
    if not path.is_file() or not (size := path.stat().st_size):
        raise NoAnswer(f"the program wrote no {path.name} in the folder that is its last argument")
    if size > MAX_ANSWER:
        raise NoAnswer(f"{path.name} has {size:,} bytes, and the limit is {MAX_ANSWER:,}")
    if size < 20 and (word := re.search(rb"(?i)infeasible|unbounded", path.read_bytes())):
        return word[0].decode().lower()
    try:
        with warnings.catch_warnings(action="error"):  # NumPy only warns of a file without rows
            return np.loadtxt(path, delimiter=",", ndmin=1, encoding="utf-8-sig")
    except (ValueError, UserWarning) as error:
        raise NoAnswer(f"{path.name} is not rows of numbers between commas: {error}") from None
