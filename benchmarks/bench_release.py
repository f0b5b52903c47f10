"""Today's package against the last release, on the work that the other topics time.

Three processes take turns at each piece of work: one of today's package, and two of the release.
Those two run the same code, so their difference shows the noise.
"""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from bench_embeddings import banking77
from bench_scale import synthetic
from harness import (
    HERE,
    RELEASE,
    PeerUnavailable,
    Row,
    agree,
    scaled,
    skipped,
    unpacked_release,
    within,
)
from threadpoolctl import threadpool_limits

import dmlteach
from dmlteach import MCML, MCMLC, TPDML, TPDMLCV, baselines
from dmlteach.neighbors import neighborhoods, retrieval_scores

AGAINST = "release 0.3.0"
SECONDS, LEAST_ROUNDS = 8, 5  # for each piece of work
LEAST_NOISE = 1.1  # two processes may agree closely by chance


def first_rows(name: str, n_rows: int) -> tuple[np.ndarray, ...]:
    return tuple(part[:n_rows] for part in scaled(name))


def works() -> Iterator[tuple[str, int, Callable[..., Any], Callable[[], Any]]]:
    """Yield the name of each piece of work, its threads, its function, and what loads its data."""
    letter, optdigits, wine = (partial(scaled, name) for name in ("letter", "optdigits", "wine"))
    some_of_letter = partial(first_rows, "letter", 3000)
    yield "`neighborhoods` on optdigits", 1, neighborhoods, optdigits
    yield "`retrieval_scores` on banking77", 1, retrieval_scores, banking77
    rivals = baselines.LMNN(), baselines.ITML(), baselines.DMLEig(), baselines.SCML()
    for learner in (TPDML(), MCML(), MCMLC(), *rivals):
        yield f"`{learner}.fit` on wine", 1, learner.fit, wine
    yield "`TPDML().fit` on optdigits", 1, TPDML().fit, optdigits
    yield "`TPDMLCV().fit` on optdigits", 1, TPDMLCV().fit, optdigits
    yield "`TPDML().fit` on 50,000 × 20", 1, TPDML().fit, partial(synthetic, 50_000)
    for learner in (TPDML(), MCML(solver="stochastic")):
        yield f"`{learner}.fit` on banking77", 1, learner.fit, lambda: banking77()[:2]
    for n_threads, how in [(1, ""), (2, ", two threads")]:
        yield f"`TPDML().fit` on letter{how}", n_threads, TPDML().fit, letter
        yield f"`MCML().fit` on 3,000 rows of letter{how}", n_threads, MCML().fit, some_of_letter
        yield f"`MCMLC().fit` on letter{how}", n_threads, MCMLC().fit, letter


def serve() -> None:
    """For each number that comes in, do that piece of work once, and print its wall time."""
    warnings.simplefilter("ignore", UserWarning)
    print(Path(dmlteach.__file__).parents[1], flush=True)
    listed, data = list(works()), {}
    for number in map(int, sys.stdin):
        _, n_threads, function, load = listed[number]
        if number not in data:
            data = {number: load()}
        with threadpool_limits(n_threads):
            start = time.perf_counter()
            function(*data[number])
            print(time.perf_counter() - start, flush=True)


def started(package: Path) -> subprocess.Popen:
    env = os.environ | {"PYTHONPATH": str(package)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([sys.executable, __file__], env=env, text=True, **pipes)
    agree(package.samefile(process.stdout.readline().strip()), "another package was imported")
    return process


def seconds(process: subprocess.Popen, number: int) -> float:
    print(number, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def rows() -> Iterator[Row]:
    with ExitStack() as stack:
        try:
            release = stack.enter_context(unpacked_release(RELEASE))
        except PeerUnavailable as why:
            yield skipped("The fits and the searches", AGAINST, why)
            return
        processes = [stack.enter_context(started(p)) for p in (HERE.parent, release, release)]
        for number, (work, *_) in enumerate(works()):
            for process in processes:  # which loads the data, and compiles
                seconds(process, number)
            rounds, end = [], time.perf_counter() + SECONDS
            while len(rounds) < LEAST_ROUNDS or time.perf_counter() < end:
                rounds.append([seconds(process, number) for process in processes])
            ours, one, other = np.min(rounds, axis=0)
            noise = max(one, other) / min(one, other)
            note = f"its two processes differ by {noise - 1:.0%}"
            yield within(work, AGAINST, ours, one, round(max(noise, LEAST_NOISE), 2), note)


if __name__ == "__main__":
    serve()
