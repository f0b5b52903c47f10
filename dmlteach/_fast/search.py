"""Twins of the plain searches, which sort each row of the matrix of distances.

Here one single-precision matrix product a tile gives a lower bound on every squared distance. The
few rows whose bound could beat a query's k-th best are then measured exactly, from their
differences, and offered to a heap. Where the rows search themselves, a tile serves both its rows
and its columns, so only half of the tiles are computed.
"""

from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from dmlteach._fast.compiler import kernel
from dmlteach._support.threads import map_blocks
from dmlteach._support.validation import TIE, Floats, Indices

_Singles = NDArray[np.float32]

_TILE = 384  # rows and columns of bounds, which stay in the second-level cache
_RUN = 32  # bounds that are compared with their bars at once: the bits of one integer


def nearest(
    X: Floats, codes: Indices, queries: Floats, query_codes: Indices, own_rows: Indices, k: int
) -> Indices:
    """Twin of `neighbors.nearest`."""
    is_self = queries is X and query_codes is codes and (own_rows == np.arange(len(X))).all()
    # Shuffled, since in sorted data each row would beat the last.
    order = np.random.default_rng(0).permutation(len(X))
    X, codes = X[order], codes[order].astype(np.int32)
    if is_self:
        queries, query_codes, own_rows = X, codes, order
    left, right, unit = bound_factors(queries, X)
    sides = (queries, left, query_codes.astype(np.int32), own_rows), (X, right, codes, order)
    # A heap for each query and kind of neighbour, with the worst of the k best on top. A row can
    # enter it only with a bound under the heap's bar.
    distances, found = np.full((len(queries), 2, k), np.inf), np.full((len(queries), 2, k), -1)
    heaps = distances, found, np.full((2, len(queries)), np.inf, dtype=np.float32)
    # Packing a tile's factors takes time, which a larger tile repays if the rows are wide.
    size = _TILE if X.shape[1] < 128 else 2 * _TILE
    n_blocks, n_query_blocks = -(-len(X) // size), -(-len(queries) // size)

    def search(tiles: Indices, at: slice) -> None:
        _search_tiles(size * tiles[at], size, *sides, heaps, unit, is_self)

    if is_self:
        blocks = np.arange(n_blocks)
        # As in a tournament, a block has one partner in each round, so threads share no heap.
        for partners in chain([blocks], ((total - blocks) % n_blocks for total in blocks)):
            tiles = np.c_[blocks, partners][(blocks < partners) | (partners is blocks)]
            map_blocks(partial(search, tiles), len(tiles), 1 + len(tiles) // 8)
    else:
        tiles = np.column_stack(np.divmod(np.arange(n_query_blocks * n_blocks), n_blocks))
        map_blocks(partial(search, tiles), len(tiles), n_blocks)
    _sort_heaps(distances, found)
    return np.ascontiguousarray((found[np.argsort(order)] if is_self else found).swapaxes(0, 1))


def closest(X: Floats, centres: Floats) -> Indices:
    """Twin of `mcml._anchors.closest`."""
    one_class = np.zeros(len(X), dtype=np.intp)
    return nearest(centres, one_class[: len(centres)], X, one_class, one_class - 1, 1)[0, :, 0]


def near_rows(
    X: Floats, codes: Indices, Y: Floats, anchor_codes: Indices, own_rows: Indices, k: int
) -> NDArray[np.uint32]:
    """Twin of `mcml._pairs.near_rows`."""
    if k < len(X) / 100:  # heaps are quick only while they are small
        found = np.hstack([*np.sort(nearest(X, codes, Y, anchor_codes, own_rows, k))])
        return found[found >= 0].astype(np.uint32)
    sizes = np.bincount(codes)[anchor_codes]
    counts = np.minimum(sizes - (own_rows >= 0), k) + np.minimum(len(X) - sizes, k)
    ends, rows = np.cumsum(counts), np.empty(counts.sum(), dtype=np.uint32)

    def fill(block: slice) -> None:
        for i, distances in enumerate(cdist(Y[block], X, "sqeuclidean"), block.start):
            same = np.flatnonzero(codes == anchor_codes[i])
            kinds = same[same != own_rows[i]], np.flatnonzero(codes != anchor_codes[i])
            chosen = [kind[_least(distances[kind], k)] for kind in kinds]
            rows[ends[i] - counts[i] : ends[i]] = np.concatenate(chosen)

    map_blocks(fill, len(Y), 16)
    return rows


def _least(distances: Floats, k: int) -> Indices:
    """Return the places of the k least distances. Of those that tie for last, the first win."""
    if len(distances) <= k:
        return np.arange(len(distances))
    last = np.partition(distances, k - 1)[k - 1]
    places = np.flatnonzero(distances <= last * (1 + TIE))
    if len(places) == k:
        return places
    tied = np.flatnonzero(distances[places] >= last * (1 - TIE))
    return np.delete(places, tied[k - len(places) :])


def bound_factors(queries: Floats, X: Floats) -> tuple[_Singles, _Singles, float]:
    """Return factors with ``unit * left[i] @ right[j] <= ‖q_i − x_j‖²``, rounding included."""
    d = X.shape[1]
    centre = X.mean(axis=0)
    queries, X = queries - centre, X - centre
    scale = max(X.max(), -X.min(), queries.max(), -queries.min(), 1e-150)
    left = np.ones((len(queries), d + 2), dtype=np.float32)
    right = np.ones((len(X), d + 2), dtype=np.float32)
    np.multiply(queries, -2 / scale, out=left[:, :d], casting="same_kind")
    np.multiply(X, 1 / scale, out=right[:, :d], casting="same_kind")
    # ‖q‖² + ‖x‖² − 2 q·x, less what d + 2 single-precision terms can lose to rounding or underflow.
    shrink = (1 - 2 * (d + 4) * float(np.finfo(np.float32).eps)) / scale**2
    left[:, d] = shrink * np.einsum("ij,ij->i", queries, queries) - 1e-30
    right[:, d + 1] = shrink * np.einsum("ij,ij->i", X, X)
    return left, right, float(scale**2)


@kernel
def _search_tiles(
    corners: Indices,
    size: int,
    query_side: tuple[Any, ...],
    row_side: tuple[Any, ...],
    heaps: tuple[Any, ...],
    unit: float,
    is_self: bool,
) -> None:
    (queries, left, query_codes, own_rows), (X, right, all_codes, order) = query_side, row_side
    (distances, found, bars), no_bars = heaps, np.full(size, -np.inf, dtype=np.float32)
    for top, first in corners:
        bounds = np.dot(left[top : top + size], right[first : first + size].T)
        codes, both_ways = all_codes[first:], is_self and top != first
        same_bars = bars[0, first:] if both_ways else no_bars
        other_bars = bars[1, first:] if both_ways else no_bars
        for i in range(top, top + len(bounds)):
            line, code = bounds[i - top], query_codes[i]
            for start in range(0, len(line), _RUN):
                # A bit for each bound below a bar. This loop has no branch, so it vectorises.
                same_bar, other_bar, below = bars[0, i], bars[1, i], np.uint32(0)
                for bit in range(min(_RUN, len(line) - start)):
                    at = np.uintp(start + bit)
                    same, other = max(same_bar, same_bars[at]), max(other_bar, other_bars[at])
                    is_below = line[at] <= (same if codes[at] == code else other)
                    below = np.uint32(below | np.uint32(is_below) << np.uint32(bit))
                while below:
                    lowest_bit = below & -below
                    below = np.uint32(below ^ lowest_bit)
                    j = first + start + _bit_number(lowest_bit)
                    kind, distance = int(all_codes[j] != code), 0.0
                    for feature in range(X.shape[1]):
                        distance += (queries[i, feature] - X[j, feature]) ** 2
                    for way in range(1 + both_ways):
                        query, row = (j, order[i]) if way else (i, order[j])
                        if row != own_rows[query] and _is_nearer(
                            distance, row, distances[query, kind, 0], found[query, kind, 0]
                        ):
                            heap = distances[query, kind]
                            _replace_top(heap, found[query, kind], len(heap), distance, row)
                            bars[kind, query] = heap[0] / unit * (1 + 1e-6)


@kernel
def _bit_number(power_of_two: np.uint64) -> np.int64:
    """Return log₂, which stands in the exponent field of the number as a float."""
    return (np.float64(power_of_two).view(np.int64) >> 52) - 1023


@kernel
def _is_nearer(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return distance < other_distance * (1 + TIE if row < other_row else 1 - TIE) or (
        distance == other_distance and row < other_row
    )


@kernel
def _replace_top(distances: Floats, found: Indices, size: int, distance: float, row: int) -> None:
    """Drop the top of a heap of ``size`` entries, and let the new entry sink to its place."""
    place, child = 0, 1
    while child < size:
        if child + 1 < size and _is_nearer(
            distances[child], found[child], distances[child + 1], found[child + 1]
        ):
            child += 1
        if not _is_nearer(distance, row, distances[child], found[child]):
            break
        distances[place], found[place] = distances[child], found[child]
        place, child = child, 2 * child + 1
    distances[place], found[place] = distance, row


@kernel
def _sort_heaps(all_distances: Floats, all_found: Indices) -> None:
    for query, kind in np.ndindex(len(all_found), 2):
        distances, found = all_distances[query, kind], all_found[query, kind]
        for size in range(len(found) - 1, 0, -1):
            distance, row = distances[size], found[size]
            distances[size], found[size] = distances[0], found[0]
            _replace_top(distances, found, size, distance, row)
