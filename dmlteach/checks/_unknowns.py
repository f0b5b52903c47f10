"""All the variables of a model as one vector x, at which its formulas can be evaluated."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from dmlteach._support.validation import Floats, Indices
from dmlteach.checks._formulas import dense


class Unknowns:
    """The entries of each variable in turn, column by column, as cvxpy orders them."""

    def __init__(self, variables: list[Any]) -> None:
        self.variables = variables
        self._starts = np.cumsum([0, *(v.size for v in variables)])
        self.size = int(self._starts[-1])
        self._linear: dict[int, tuple[Any, Floats, Any]] = {}

    def split(self, x: Any) -> list[Floats]:
        parts = zip(self.variables, np.split(x, self._starts[1:-1]), strict=True)
        return [part.reshape(variable.shape, order="F") for variable, part in parts]

    def join(self, values: list[Any]) -> Floats:
        return np.concatenate([dense(value).ravel("F") for value in values])

    def of(self, solution: Any) -> Floats:
        """Return the vector x that a cvxpy Solution holds."""
        return self.join([solution.primal_vars[variable.id] for variable in self.variables])

    def move_to(self, x: Floats) -> None:
        for variable, part in zip(self.variables, self.split(x), strict=True):
            variable.save_value(part)

    def at(self, x: Floats, value: Callable[[], Floats]) -> Floats:
        """Set the variables to x, and return ``value()``."""
        self.move_to(x)
        return value()

    def mirror(self, x: Floats) -> Indices:
        """Return each entry's index in x. In a symmetric matrix, (i, j) and (j, i) share one.

        A step that is indexed by these keeps such a matrix symmetric, as it may have to be.
        """
        places = self.split(np.arange(self.size))
        for k, M in enumerate(self.split(x)):
            if M.ndim == 2 and M.shape == M.T.shape and np.allclose(M, M.T):
                places[k] = np.minimum(places[k], places[k].T)
        return self.join(places).astype(int)

    def coefficients(self, formula: Any) -> tuple[Any, Floats]:
        """Return the sparse A and the b of a linear formula, whose entries are Ax + b."""
        if id(formula) not in self._linear:
            self.move_to(np.zeros(self.size))
            A = sparse.csr_array((formula.size, self.size))
            gradients = {} if formula.is_constant() or not formula.size else formula.grad
            for variable, start in zip(self.variables, self._starts, strict=False):
                if (G := gradients.get(variable)) is not None:
                    part = sparse.coo_array(G if sparse.issparse(G) else np.atleast_2d(G))
                    A = A + sparse.csr_array((part.data, (part.col, start + part.row)), A.shape)
            A.eliminate_zeros()
            # The formula is kept too, so that no other object takes its id.
            self._linear[id(formula)] = A, dense(formula.value).ravel("F"), formula
        return self._linear[id(formula)][:2]
