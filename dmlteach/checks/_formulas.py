"""What a cvxpy model may hold, and the values of its formulas."""

from collections.abc import Callable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.atom import Atom
from scipy.sparse import issparse

from dmlteach._support.validation import Floats

MAX_COEFFICIENTS, MAX_PSD_ROWS = 5_000_000, 100
# Atoms by name, since versions of cvxpy spell some of them differently.
_SQUARES = {"quad_over_lin", "quadform", "power"}
_CURVED = _SQUARES | {"pnorm", "norm1", "norm_inf", "abs", "soc", "geomean", "geo_mean"}
_CURVED |= {"log", "log_det", "entr", "kl_div", "rel_entr"}
_UNSUPPORTED = ("indicator", "perspective", "FiniteSet", "PartialProblem", "SuppFuncAtom")


def refuse_what_cannot_be_judged(problem: Any) -> None:
    parts = [problem.objective, *problem.constraints]
    if not problem.is_dcp():
        culprit = next(part for part in parts if not part.is_dcp())
        raise ValueError(
            f"The model breaks cvxpy's DCP rules, in `{str(culprit)[:200]}`, so cvxpy cannot "
            "give its optimum. If it is convex, build it from atoms that show so."
        )
    for node in _nodes(parts, set()):
        if type(node).__name__ in _UNSUPPORTED:
            raise ValueError(
                f"The check cannot judge a model with {type(node).__name__}. Write it out in "
                "ordinary constraints, with further variables if need be."
            )
    if problem.is_mixed_integer() or any(v.is_complex() for v in problem.variables()):
        raise ValueError("The model's variables must be real numbers, not integer or complex.")
    n_unknowns, counted = sum(v.size for v in problem.variables()), dict[int, float]()
    formulas = [arg for part in parts for arg in part.args]
    work = sum(formula.size * _terms(formula, n_unknowns, counted) for formula in formulas)
    for node in _nodes(formulas, set()):
        if isinstance(node, Atom) and not node.is_atom_affine():
            work += sum(arg.size * _terms(arg, n_unknowns, counted) for arg in node.args)
    if work > MAX_COEFFICIENTS:
        raise ValueError(
            f"The model has about {work:,.0f} coefficients, and the limit is "
            f"{MAX_COEFFICIENTS:,}. Check on smaller inputs."
        )


def refuse_large_matrices(constraints: list[Any]) -> None:
    for constraint in constraints:
        if isinstance(constraint, cp.PSD) and constraint.shape[-1] > MAX_PSD_ROWS:
            raise ValueError(
                f"The model has a semidefinite matrix of {constraint.shape[-1]:,} rows, and the "
                f"limit is {MAX_PSD_ROWS}. Check on smaller inputs."
            )


def _nodes(formulas: list[Any], seen: set[int]) -> Iterator[Any]:
    for node in formulas:
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            yield from _nodes(node.args, seen)


def _terms(formula: Any, n_unknowns: int, counted: dict[int, float]) -> float:
    """Estimate the number of unknowns in each entry. A nonlinear atom is one new unknown."""
    if id(formula) not in counted:
        terms = 0.0 if formula.is_constant() else 1.0
        if terms and isinstance(formula, Atom) and formula.is_atom_affine():
            terms = sum(_terms(arg, n_unknowns, counted) for arg in formula.args)
            if type(formula) is MulExpression:
                left, right = formula.args
                known: Any = (left if left.is_constant() else right).value
                terms *= right.shape[0] * (
                    known.nnz / np.prod(known.shape) if issparse(known) else 1
                )
            elif type(formula).__name__ == "Sum":
                terms *= formula.args[0].size / max(formula.size, 1)
        counted[id(formula)] = min(terms, n_unknowns)
    return counted[id(formula)]


def with_domains(problem: Any) -> list[Any]:
    """Return the constraints, and then the attributes and the atoms' domains, as constraints.

    A formula may have a value outside its domain, as 1/x has for inv_pos.
    """
    formulas = [problem.objective.expr, *(arg for c in problem.constraints for arg in c.args)]
    domains = []
    for node in _nodes(formulas, set()):
        if isinstance(node, cp.Variable):
            domains += node.domain
            if node.bounds is not None:  # which some versions of cvxpy leave out beside a sign
                lower, upper = node.bounds
                domains += [node >= lower, node <= upper]
        elif isinstance(node, Atom) and not node.is_constant():
            domains += node._domain()
    return [*problem.constraints, *domains]


def curved_arguments(problem: Any) -> Iterator[tuple[Any, bool]]:
    """Yield each linear formula inside a norm, power, logarithm or second-order cone.

    With it comes whether it is squared beside other terms, which could move the square's centre.
    """
    bounded = [c.args for c in problem.constraints if c.args[-1].is_constant()]
    alone = {id(sides[0]) for sides in bounded}
    for node in _nodes([problem.objective, *problem.constraints], set()):
        if (name := type(node).__name__.removesuffix("Approx").lower()) in _CURVED:
            is_square = name in _SQUARES and node.is_quadratic() and id(node) not in alone
            for arg in node.args:
                if arg.is_affine() and arg.is_real() and not arg.is_constant():
                    yield arg, is_square


def evaluator(formula: Any, error: float = 0.0, is_answer: bool = False) -> Any:
    """Return a function for the formula's value, which holds each atom's arguments in its domain.

    An answer may lie a hair outside a domain, which has a verdict of its own. Where the domain's
    edge has no value either, as in 0²/0, the answer is mirrored to the inside.
    Each xᵀPx is raised by ``error`` times its terms' sizes, to show what cancels there.
    """
    if formula.is_affine() or not formula.args:
        return lambda: dense(formula.value)
    arguments = [evaluator(arg, error, is_answer) for arg in formula.args]
    domain = formula._domain()
    at_least_0 = [c.args[1] for c in domain if isinstance(c, cp.constraints.Inequality)]
    is_clipped = [any(arg is side for side in at_least_0) for arg in formula.args]

    def at(values: list[Floats], inside: Callable[[Floats], Floats]) -> Floats:
        values = [inside(x) if clip else x for x, clip in zip(values, is_clipped, strict=True)]
        try:
            return dense(formula.numeric(values))
        except ValueError:  # such as the inverse of a singular matrix
            return np.full(formula.shape, np.nan)

    def value() -> Floats:
        values = [f() for f in arguments]
        if is_answer and any(isinstance(c, cp.PSD) for c in domain):
            values[-1] = _mirrored(values[-1])
        result = at(values, lambda x: np.maximum(x, 0))
        if is_answer and not np.isfinite(result).all():
            return np.where(np.isfinite(result), result, at(values, lambda x: abs(x) + 1e-300))
        if error and type(formula).__name__ == "QuadForm":
            return result + error * dense(formula.numeric([np.abs(x) for x in values]))
        return result

    return value


def _mirrored(M: Floats) -> Floats:
    """A tiny negative eigenvalue would turn a huge inverse into a hugely negative one."""
    if not np.isfinite(M).all():
        return M
    values, vectors = np.linalg.eigh((M + M.T) / 2)
    return M if values[0] >= 0 else vectors * np.abs(values) @ vectors.T


def dense(value: Any) -> Any:
    array = np.asarray(value.toarray() if issparse(value) else value)
    return array if array.dtype.kind == "c" else array.astype(np.float64)


def projected(variable: Any, x: Floats, attributes: Any = None) -> Floats:
    """Project x onto the variable's attributes in turn, since cvxpy cannot do two at once."""
    for attribute, setting in variable.attributes.items():
        if setting is None or setting is False or attribute not in (attributes or [attribute]):
            continue
        if attribute == "bounds":
            x = np.clip(x, *(dense(getattr(bound, "value", bound)) for bound in variable.bounds))
        else:
            x = dense(cp.Variable(variable.shape, **{attribute: setting}).project(x))
    return x
