"""Lab 2 in plain loops, with a solver that visits every triplet and adds clipped steps."""

import cvxpy as cp
import numpy as np


def solve_with_cvxpy(Z, costs):
    w, xi = cp.Variable(Z.shape[1], nonneg=True), cp.Variable(len(Z), nonneg=True)
    margins = Z @ w >= 1 - xi
    objective = 0.5 * cp.sum(cp.square(w)) + cp.sum(cp.multiply(costs, xi))
    cp.Problem(cp.Minimize(objective), [margins]).solve(solver=cp.CLARABEL)
    return w.value, margins.dual_value


def gap_shares(Z, costs, alpha):
    slacks = 1 - Z @ np.clip(Z.T @ alpha, 0, None)
    return [(C - a) * s if s > 0 else -a * s for C, a, s in zip(costs, alpha, slacks, strict=True)]


def coordinate_descent(Z, costs, tol, max_passes):
    rng = np.random.default_rng(1)
    alpha, v, gaps = np.zeros(len(Z)), np.zeros(Z.shape[1]), []
    while len(gaps) < max_passes and not (gaps and gaps[-1] <= tol):
        for t in rng.permutation(len(Z)):
            step = (1 - Z[t] @ np.maximum(v, 0)) / (Z[t] @ Z[t] + 1e-12)
            step = min(max(step, -alpha[t]), costs[t] - alpha[t])
            alpha[t] += step
            v += step * Z[t]
        w = np.maximum(v, 0)
        P = w @ w / 2 + costs @ np.maximum(1 - Z @ w, 0)
        gaps.append(1 - (alpha.sum() - w @ w / 2) / P)
    return list(w), list(alpha), gaps


def blame(triplets, charges, n):
    return [sum(charges[triplets[:, 0] == i]) for i in range(n)]


def costs_without(triplets, suspects, C):
    return [0 if set(triplet) & set(suspects) else C for triplet in triplets]


def screen(Z, w, gap):
    reach = [np.sqrt(2 * gap * (z @ z)) for z in Z]
    return list(Z @ w > 1 + np.array(reach)), list(Z @ w < 1 - np.array(reach))
