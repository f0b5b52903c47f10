"""What a cvxpy model may hold, and the values of its formulas."""

from collections.abc import Callable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.atom import Atom
from cvxpy.constraints import Constraint, Equality, Inequality, NonNeg, Zero
from scipy.sparse import issparse

from dmlteach._support.validation import Floats

MAX_COEFFICIENTS, MAX_PSD_ROWS = 5_000_000, 100  # beyond these Clarabel takes minutes
ROWS = Inequality | NonNeg | Equality | Zero  # the constraints that hold entry by entry
# By name, since not every version of cvxpy has them all.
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


def domains(problem: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each variable's attributes and each atom's domain as constraints, with their owner.

    They are judged too, since a formula may have a value outside its domain, as inv_pos has at −1.
    """
    formulas = [problem.objective.expr, *(arg for c in problem.constraints for arg in c.args)]
    for node in _nodes(formulas, set()):
        if isinstance(node, cp.Variable):
            yield from ((constraint, node) for constraint in node.domain)
            if node.bounds is not None:  # some cvxpy versions omit these if a sign is set too
                lower, upper = node.bounds
                yield from ((node >= lower, node), (node <= upper, node))
        elif isinstance(node, Atom) and not node.is_constant():
            yield from ((constraint, node) for constraint in node._domain())


def is_linear(constraint: Any) -> bool:
    return all(arg.is_affine() and not arg.is_complex() for arg in constraint.args)


def linear_arguments(objective: Any, constraints: list[Any]) -> Iterator[Any]:
    """Yield each linear formula that stands inside a nonlinear atom or a cone."""
    for node in _nodes([objective, *constraints], set()):
        is_cone = isinstance(node, Constraint) and not isinstance(node, ROWS)
        if is_cone or (isinstance(node, Atom) and not node.is_atom_affine()):
            for arg in node.args:
                if arg.is_affine() and arg.is_real() and not arg.is_constant():
                    yield arg


def has_linear_term(formula: Any) -> bool:
    """Whether a variable enters the formula outside all its nonlinear atoms."""
    if formula.is_affine():
        return not formula.is_constant()
    return formula.is_atom_affine() and any(map(has_linear_term, formula.args))


def evaluator(formula: Any, is_answer: bool = False) -> Callable[[], Floats]:
    """Return a function that evaluates the formula, clipping each atom's arguments to its domain.

    An answer may lie slightly outside a domain; that is judged separately. With ``is_answer``, if
    clipping gives no finite value, as in 0²/0, the argument is reflected into the domain instead.
    """
    if formula.is_affine() or not formula.args:
        return lambda: dense(formula.value)
    arguments = [evaluator(arg, is_answer) for arg in formula.args]
    domain = formula._domain()
    edges = {id(c.args[1]): c.args[0].value for c in domain if isinstance(c, Inequality)}
    lowest = [edges.get(id(arg)) for arg in formula.args]  # None where the domain has no end

    def at(values: list[Floats], inside: Callable[[Floats, Any], Floats]) -> Floats:
        pairs = zip(values, lowest, strict=True)
        try:
            return dense(formula.numeric([x if a is None else inside(x, a) for x, a in pairs]))
        except ValueError:  # such as the inverse of a singular matrix
            return np.full(formula.shape, np.nan)

    def value() -> Floats:
        values = [f() for f in arguments]
        if is_answer and any(isinstance(c, cp.PSD) for c in domain):
            values[-1] = _mirrored(values[-1])
        result = at(values, np.maximum)
        if is_answer and not np.isfinite(result).all():
            mirrored = at(values, lambda x, edge: edge + abs(x - edge) + np.finfo(float).tiny)
            return np.where(np.isfinite(result), result, mirrored)
        return result

    return value


def _mirrored(M: Floats) -> Floats:
    """Return M with its negative eigenvalues made positive.

    A tiny negative eigenvalue would turn a huge inverse into a hugely negative one.
    """
    if not np.isfinite(M).all():
        return M
    values, vectors = np.linalg.eigh((M + M.T) / 2)
    return M if values[0] >= 0 else vectors * np.abs(values) @ vectors.T


def dense(value: Any) -> Any:
    array = np.asarray(value.toarray() if issparse(value) else value)
    return array if array.dtype.kind == "c" else array.astype(np.float64)


def is_set(attribute: Any) -> bool:
    return attribute is not None and attribute is not False


def projected(variable: Any, x: Floats, attributes: Any = None) -> Floats:
    """Project x onto the variable's attributes in turn, since cvxpy cannot do two at once."""
    for attribute, setting in variable.attributes.items():
        if not is_set(setting) or attribute not in (attributes or [attribute]):
            continue
        if attribute == "bounds":
            x = np.clip(x, *(dense(getattr(bound, "value", bound)) for bound in variable.bounds))
        else:
            x = dense(cp.Variable(variable.shape, **{attribute: setting}).project(x))
    return x
