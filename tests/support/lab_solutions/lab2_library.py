"""Lab 2 with other atoms of cvxpy, and a solver that forms Zᵀα afresh after each pass."""

import cvxpy as cp
import numpy as np


def solve_with_cvxpy(Z, costs):
    w, xi = cp.Variable(Z.shape[1]), cp.Variable(len(Z))
    margins = Z @ w >= 1 - xi
    objective = cp.norm(w) ** 2 / 2 + costs @ xi
    cp.Problem(cp.Minimize(objective), [w >= 0, xi >= 0, margins]).solve(solver=cp.CLARABEL)
    return w.value, margins.dual_value


def gap_shares(Z, costs, alpha):
    slacks = 1 - Z @ np.maximum(alpha @ Z, 0)
    return np.maximum((costs - alpha) * slacks, -alpha * slacks)


def coordinate_descent(Z, costs, tol, max_passes):
    rng, norms = np.random.default_rng(2), np.einsum("ta,ta->t", Z, Z)
    alpha, gaps = np.where(norms == 0, costs, 0.0), []
    for _ in range(max_passes):
        v = Z.T @ alpha
        for t in rng.permutation(np.flatnonzero(gap_shares(Z, costs, alpha) > 1e-12)):
            new = np.clip(alpha[t] + (1 - Z[t] @ v.clip(0)) / norms[t], 0, costs[t])
            v, alpha[t] = v + (new - alpha[t]) * Z[t], new
        w = (Z.T @ alpha).clip(0)
        gaps.append(gap_shares(Z, costs, alpha).sum() / (w @ w / 2 + costs @ (1 - Z @ w).clip(0)))
        if gaps[-1] <= tol:
            break
    return w, alpha, np.array(gaps)


def blame(triplets, charges, n):
    total = np.zeros(n)
    np.add.at(total, triplets[:, 0], charges)
    return total


def costs_without(triplets, suspects, C):
    return C * (triplets[:, :, None] != suspects).all(axis=(1, 2))


def screen(Z, w, gap):
    margins = Z @ w - 1
    settled = margins**2 > 2 * gap * np.sum(Z * Z, axis=1)
    return settled & (margins > 0), settled & (margins < 0)
