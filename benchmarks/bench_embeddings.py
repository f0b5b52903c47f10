"""Learning on embeddings, against pytorch-metric-learning."""

import tempfile
from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from harness import (
    HERE,
    RELEASE,
    PeerUnavailable,
    Row,
    agree,
    best_time,
    faster,
    peak_megabytes,
    run_peer,
    skipped,
    under,
    unpacked_release,
    within,
)
from sklearn.preprocessing import normalize

from dmlteach import MCML, datasets, mcml
from dmlteach.neighbors import retrieval_scores

PML = "pytorch-metric-learning"
TARGET = 0.72  # MAP@R of banking77's test questions among its training questions
# The peer takes the quickest of these to reach VALIDATION_TARGET on a part of the training rows.
TEMPERATURES, BATCH_SIZES, RATES = (0.1, 0.05), (256, 128, 512), (0.003, 0.01)
VALIDATION_TARGET = 0.70  # those rows are harder than the test rows, by about two points
PASSES = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)


@cache
def banking77() -> tuple[np.ndarray, ...]:
    """Return the training rows, their class numbers, the test rows, and theirs."""
    X, y = datasets.load("banking77")
    codes = np.unique(y, return_inverse=True)[1]
    return X[:10_003], codes[:10_003], X[10_003:], codes[10_003:]


def equal_to_the_peer() -> Row:
    X, y, queries, labels = banking77()
    X, y, queries, labels = X[::8], y[::8], queries[::8], labels[::8]
    L = np.random.default_rng(0).normal(size=(32, X.shape[1]))
    theirs = run_peer(PML, "score_pml.py", X=X, y=y, L=L, queries=queries, labels=labels)
    ours = {
        "plain": mcml.criterion(L.T @ L, X, y)[0],
        "default": mcml.criterion(np.eye(X.shape[1]) / (2 * 0.1), X, y)[0],
    }
    for search, asked in {"own": (), "queries": (queries, labels)}.items():
        scores = retrieval_scores(X, y, *asked)
        ours[search] = [scores[name] for name in ("precision_at_1", "r_precision", "map_at_r")]
    errors = {name: np.abs(theirs[name] - ours[name]).max() for name in ours}
    loss, score = max(errors["plain"], errors["default"]), max(errors["own"], errors["queries"])
    measured = f"differ by {loss:.0e} and {score:.0e}"
    work = "MCML's criterion, and the retrieval scores"
    return Row(work, f"{PML}'s SupCon and scores", measured, "under 1e-6", max(loss, score) < 1e-6)


def to_the_target() -> Iterator[Row]:
    """Each side trains for as long as it needs, and its scoring is not timed."""
    X, y, queries, labels = banking77()
    work = f"Stochastic MCML to MAP@R {100 * TARGET:.0f} on banking77"
    against = f"{PML}: a linear layer, SupCon, Adam"

    def train_peer(settings, target, *data):
        given = dict(zip(["X", "y", "queries", "labels"], data, strict=True))
        return run_peer(PML, "fit_pml.py", settings=settings, target=target, limit=15, **given)

    shuffled = np.random.default_rng(0).permutation(len(X))
    held_out = np.concatenate([shuffled[y[shuffled] == c][:8] for c in range(77)])
    kept = np.setdiff1d(shuffled, held_out)
    grid = list(product(TEMPERATURES, BATCH_SIZES, RATES))
    theirs = train_peer(grid, VALIDATION_TARGET, X[kept], y[kept], X[held_out], y[held_out])
    if "L" in theirs:
        theirs = train_peer([theirs["setting"]], TARGET, X, y, queries, labels)
    if "L" not in theirs:
        yield skipped(work, against, "the peer did not get there in 15 s")
        return
    temperature, size, rate = theirs["setting"]
    score = map_at_r(lambda rows: normalize(rows @ theirs["L"].T))
    agree(score > TARGET - 1e-3, "the peer's MAP@R")
    seconds, n_passes = our_time_to_the_target()
    note = f"{n_passes} passes; the peer's best is batches of {size:.0f} at rate {rate:g}"
    note += f" and temperature {temperature:g}"
    yield faster(work, against, seconds, float(theirs["seconds"]), 3, note)
    seconds = best_time(partial(MCML(solver="stochastic").fit, X, y), 3)[0]
    yield faster("The same as it comes", against, seconds, float(theirs["seconds"]), 3)


def map_at_r(transform) -> float:
    X, y, queries, labels = banking77()
    return retrieval_scores(transform(X), y, transform(queries), labels)["map_at_r"]


def our_time_to_the_target() -> tuple[float, float]:
    X, y, *_ = banking77()
    for n_passes in PASSES:
        fit = partial(MCML(solver="stochastic", n_passes=n_passes).fit, X, y)
        if map_at_r(fit().transform) >= TARGET:
            return best_time(fit, 3)[0], n_passes
    raise AssertionError(f"MCML did not reach MAP@R {TARGET} in {n_passes} passes")


def one_pass(n_rows: int) -> float:
    """Return the time of a whole fit that makes one pass over 100 classes in 64 dimensions."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, 64)), np.arange(n_rows) % 100
    X[:, :8] += rng.normal(size=(100, 8))[y]
    fit = partial(MCML(solver="stochastic", n_passes=1).fit, X, y)
    return best_time(fit, 2)[0]


def in_a_new_process(package_folder: Path) -> tuple[float, float]:
    """Return the seconds and the peak megabytes of a million rows, with that folder's dmlteach."""
    with tempfile.TemporaryDirectory() as folder:
        seconds = Path(folder, "seconds")
        megabytes = peak_megabytes(
            f"import sys\nsys.path.insert(0, {str(package_folder)!r})\n"
            "from bench_embeddings import *\n"
            f"Path({str(seconds)!r}).write_text(str(one_pass(1_000_000)))"
        )
        return float(seconds.read_text()), megabytes


def a_million_rows() -> Iterator[Row]:
    work = "Stochastic MCML, a pass over 1,000,000 × 64"
    yield within(work, "100,000 rows", one_pass(1_000_000), one_pass(100_000), 12)
    seconds, megabytes = in_a_new_process(HERE.parent)
    yield under(work, megabytes, 1400)
    try:
        with unpacked_release(RELEASE) as folder:
            old_seconds, old_megabytes = in_a_new_process(folder)
    except PeerUnavailable as why:
        yield skipped(work, "release 0.3.0", why)
        return
    note = f"{megabytes:.0f} MB against {old_megabytes:.0f} MB"
    yield within(work, "release 0.3.0", seconds, old_seconds, 1.1, note)


def exact_criterion() -> Row:
    X, y, *_ = banking77()
    A, scores = 5 * np.eye(X.shape[1]), np.empty((512, len(X)))

    def products() -> None:
        """Those for the distances, for R·X, and for the gradient; in blocks that suit BLAS."""
        U, RX = X @ A, np.empty_like(X)
        for start in range(0, len(X), len(scores)):
            at = slice(start, start + len(scores))
            np.matmul(np.matmul(U[at], X.T, out=scores[: len(U[at])]), X, out=RX[at])
        X.T @ RX

    mcml.criterion(A, X[::10], y[::10])  # compiles
    ours, floor = (best_time(work, 2)[0] for work in (partial(mcml.criterion, A, X, y), products))
    return within("One exact MCML criterion on banking77", "its matrix products", ours, floor, 1.3)


def rows() -> Iterator[Row]:
    try:
        yield equal_to_the_peer()
        yield from to_the_target()
    except PeerUnavailable as why:
        yield skipped("Stochastic MCML on banking77", PML, why)
    yield from a_million_rows()
    yield exact_criterion()
