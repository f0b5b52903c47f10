"""The neighbour search, and what is built on it, against faiss's exact search."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from bench_embeddings import banking77
from harness import (
    PeerUnavailable,
    Row,
    agree,
    best_time,
    in_turns,
    run_peer,
    scaled,
    skipped,
    within,
)
from scipy.spatial.distance import cdist

from dmlteach import TPDML
from dmlteach.neighbors import neighborhoods, retrieval_scores


def against_faiss(name: str) -> Iterator[Row]:
    X, y = banking77()[:2] if name == "banking77" else scaled(name)
    y = np.unique(y, return_inverse=True)[1]
    times = []
    for _ in range(3):  # in turns, so that a slow spell meets both sides
        theirs = run_peer("faiss", "search_faiss.py", X=X, queries=X, k=10, repeats=2)
        (search, _), (fit, model) = in_turns(
            partial(neighborhoods, X, y), partial(TPDML().fit, X, y), rounds=2
        )
        times.append([theirs["seconds"], search, fit])
    faiss, search, fit = np.min(times, axis=0)
    nearest = neighborhoods(X, np.zeros(len(X)), 9).same[::50]  # faiss also finds the row itself
    distances = np.sum((X[::50, None] - X[nearest]) ** 2, axis=2)
    agree(np.allclose(distances, theirs["distances"][::50, 1:], atol=1e-4), "the nearest rows")
    agree(model.converged_, "the fit is not certified")
    against = "one exact 10-neighbour search by faiss"
    yield within(f"`neighborhoods` on {name}", against, search, faiss, 0.8)
    yield within(f"`TPDML().fit` on {name}", against, fit, faiss, 1.25)


def scores_against_faiss() -> Row:
    X, y, queries, labels = banking77()
    R = np.bincount(y)[labels]
    theirs = run_peer("faiss", "search_faiss.py", X=X, queries=queries, k=R.max(), repeats=4)
    ours, scores = best_time(partial(retrieval_scores, X, y, queries, labels), 4)
    hits = (y[theirs["rows"]] == labels[:, None]) & (np.arange(R.max()) < R[:, None])
    agree(abs(np.mean(hits.sum(axis=1) / R) - scores["r_precision"]) < 1e-4, "the R-precision")
    against = "faiss's search to the same depth"
    return within("`retrieval_scores` on banking77", against, ours, float(theirs["seconds"]), 1.2)


def scores_against_sorting() -> Row:
    y = np.arange(6000) % 2
    X = np.random.default_rng(0).normal(size=(6000, 16)) + y[:, None] / 2
    (ours, scores), (theirs, order) = in_turns(
        partial(retrieval_scores, X, y), lambda: np.argsort(cdist(X, X, "sqeuclidean")), rounds=3
    )
    r_precision = np.mean(y[order[:, 1:3000]] == y[:, None])
    agree(abs(r_precision - scores["r_precision"]) < 1e-9, "the R-precision")
    work = "`retrieval_scores` on 6,000 × 16 in two classes"
    return within(work, "`cdist` and `argsort`", ours, theirs, 1)


def rows() -> Iterator[Row]:
    try:
        for name in ("optdigits", "letter", "banking77"):
            yield from against_faiss(name)
        yield scores_against_faiss()
    except PeerUnavailable as why:
        yield skipped("The search", "faiss", why)
    yield scores_against_sorting()
