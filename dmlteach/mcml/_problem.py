"""One fit's problem, in the coordinates that the solvers work in."""

from typing import NamedTuple

import numpy as np

from dmlteach._support.validation import Floats, Indices
from dmlteach.mcml._anchors import Anchors
from dmlteach.mcml._pairs import anchor_pairs
from dmlteach.mcml._whitening import residual, whitening
from dmlteach.mcml.objective import evaluate
from dmlteach.mcml.penalty import Penalty, euclidean_scale
from dmlteach.metric import factor_psd, principal_rows, sorted_eigh

_LEAST_VARIANCE = 1e-2  # added to the classes', so that a flat direction is not stretched for ever


class Point(NamedTuple):
    """A metric and anchors, with the objective (J and the penalty) and its gradients there."""

    A: Floats
    Y: Floats
    J: float
    G: Floats
    G_Y: Floats
    criterion: tuple[float, Floats, Floats]  # what `evaluate` gave, before the penalty


class Problem:
    """Minimise J and its penalty, after a change of coordinates x → Tᵀ(x − mean).

    No invertible T changes the optimum, so we choose one that helps the solvers. It makes the
    classes round: most of p lies on an anchor's own class, so J then curves about equally in all
    directions. The methods named ``input_…`` translate back.
    """

    def __init__(
        self,
        X: Floats,
        codes: Indices,
        anchors: Anchors,
        beta: float = 1.0,
        moving: bool = False,
        trace_penalty: float = 0.0,
        logdet_penalty: float = 0.0,
    ) -> None:
        self.pairs, self.moving = anchor_pairs(anchors, X, codes, beta), moving
        self._codes, self.anchors, self._beta, self._tau = codes, anchors, beta, trace_penalty
        given, centre = X, X.mean(axis=0)
        X, Y = X - centre, anchors.Y - centre
        self.s: float | None = None
        self.can_collapse = False
        if logdet_penalty:
            # The penalty ties A to the input's Euclidean metric, so these axes are orthonormal.
            span = np.linalg.qr(X.T).Q if X.shape[1] > len(X) else np.eye(X.shape[1])
            inside = X @ span
            self.s = euclidean_scale(Y @ span, inside, self.pairs)
            spread = _within_classes(inside, codes) + _LEAST_VARIANCE * inside.T @ inside / len(X)
            variances, axes = sorted_eigh(spread)
            self._axes, self._variances = span @ axes, np.maximum(variances, 0)
            self._from_axes = self._axes.T
        else:
            white = whitening(given)
            within = _within_classes(X @ white, codes)
            # Along a direction in which no class has any spread, J falls for ever.
            self.can_collapse = bool(white.any() and np.linalg.eigvalsh(within)[0] < 1e-12)
            variances, axes = sorted_eigh(within + trace_penalty / 2 * white.T @ white)
            self._axes, self._variances = white @ axes, np.maximum(variances, 0) + _LEAST_VARIANCE
            self._from_axes = (X @ self._axes).T @ X / len(X)
        self._on_axes = X @ self._axes, Y @ self._axes
        self._scale_axes(logdet_penalty)

    def _scale_axes(self, lam: float) -> None:
        d, rank = self._axes.shape
        s, stiffness, self.outside, self._s_outside = self.s or 0.0, 0.0, 0.0, 0.0
        if lam:
            # Outside the data's span only the penalties act, and they settle on a multiple of I.
            self._s_outside = 1 / (1 / s + self._tau * d / lam)
            self.outside = (d - rank) * lam / d * np.log(s / self._s_outside)
            stiffness = lam / (2 * d * self._s_outside)
        self._scales = np.sqrt(self._variances + stiffness)
        self._T = self._axes / self._scales
        self.X, self.Y = (rows / self._scales for rows in self._on_axes)
        trace, centres = self._tau * self._T.T @ self._T, self.Y if self.moving else None
        self.penalty = Penalty(trace, lam, s * self._scales**2, d, centres)

    def change_penalty(self, lam: float, point: Point) -> Point:
        """Go from one positive λ to another, and return the same metric and anchors there."""
        before = self._scales
        self._scale_axes(lam)
        ratio = self._scales / before
        return self.at(point.A * np.outer(ratio, ratio), point.Y / ratio)

    def refresh_pairs(self, point: Point) -> Point:
        """Pick the neighbourhoods again, under the point's metric and prototypes."""
        L = factor_psd(point.A)
        mapped = self.anchors._replace(Y=point.Y @ L.T)
        self.pairs = anchor_pairs(mapped, self.X @ L.T, self._codes, self._beta)
        return self.at(point.A, point.Y)

    def at(self, A: Floats, Y: Floats) -> Point:
        J, G, RX = criterion = evaluate(A, Y, self.X, self.pairs)
        value, more_G, more_G_Y = self.penalty.at(A, Y, self.pairs.weights)
        return Point(A, Y, J + value + self.outside, G + more_G, more_G_Y - 2 * RX @ A, criterion)

    def start(self) -> Point:
        """Return the Euclidean metric, or the round one under which classmates' d_ij is about 8."""
        d = self.X.shape[1]
        return self.at(np.diag(self.penalty.s) if self.s else np.eye(d) * 4 / d, self.Y)

    def optimality(self, point: Point) -> float:
        to_white = whitening(self.X) if self.s else np.diag(self._scales)
        return residual(point.A, point.G, to_white)

    def from_input(self, A: Floats) -> Floats:
        inverse = self._scales[:, None] * self._from_axes
        return inverse @ A @ inverse.T

    def input_factor(self, point: Point) -> Floats:
        """Return L, with LᵀL the metric in the input's coordinates, within the data's span."""
        return factor_psd(point.A) @ self._T.T

    def input_metric(self, point: Point) -> Floats:
        L = self.input_factor(point)
        return L.T @ L + self._s_outside * (np.eye(L.shape[1]) - self._axes @ self._axes.T)

    def input_components(self, point: Point, k: int) -> Floats:
        """Return the k leading directions of the metric, in the input's coordinates."""
        L, (d, rank) = self.input_factor(point), self._axes.shape
        if not self.s or rank == d:
            return principal_rows(L, k)
        rest = np.linalg.qr(self._axes, mode="complete").Q[:, rank:].T
        rows = np.vstack([principal_rows(L, rank), np.sqrt(self._s_outside) * rest])
        return rows[np.argsort(-np.linalg.norm(rows, axis=1), kind="stable")[:k]]

    def input_anchors(self, point: Point) -> Floats:
        return self.anchors.Y + (point.Y - self.Y) * self._scales @ self._from_axes


def _within_classes(X: Floats, codes: Indices) -> Floats:
    """Return the covariance of the rows about their classes' means."""
    sums = np.zeros((codes.max() + 1, X.shape[1]))
    np.add.at(sums, codes, X)
    deviations = X - (sums / np.bincount(codes)[:, None])[codes]
    return deviations.T @ deviations / len(X)
