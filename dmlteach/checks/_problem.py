"""The one interface: what a check needs of a problem."""

from typing import Any, Self

import numpy as np

from dmlteach._support.validation import Floats
from dmlteach.checks._report import Result


class Problem:
    """Some inputs, a verified optimum for them, and a way to judge any other answer."""

    name: str
    note = ""
    stress = False
    _generated = False

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: {self._size()}>"

    def _inputs(self) -> dict[str, Any]:
        raise NotImplementedError

    def _verify(self, tol: float) -> None:
        """Find the optimum to within tol / 10, or raise a ValueError or RuntimeError."""
        raise NotImplementedError

    def _judge(self, returned: Any, result: Result, tol: float) -> None:
        """Write into ``result`` the optimum, and the measures and faults of what was returned."""
        raise NotImplementedError

    def _with(self, name: str, inputs: dict[str, Any]) -> Self:
        """Return the problem of the same kind that has other inputs."""
        return type(self)(name, **inputs)  # type: ignore[call-arg]

    def _as_returned(self, answer: Any, duals: tuple[Floats, ...]) -> Any:
        """Pack an answer, and any duals that the model asks for, as a solver would return them."""
        return answer

    def _misfit(self, answer: Any, duals: tuple[Floats, ...], tol: float) -> float:
        """Return how far an answer is from right, for a diagnosis. Up to 1, it fits."""
        raise NotImplementedError

    def _minimizer(self) -> Any:
        """Return an optimum, quickly and unverified, or None."""
        raise NotImplementedError

    def _relaxations(self) -> dict[str, Self]:
        """Return the problem without each of its constraints, by that constraint's name."""
        return {}

    def _size(self) -> str:
        shapes = {name: np.shape(value) for name, value in self._inputs().items()}
        return ", ".join(f"{name} {' x '.join(map(str, s))}" for name, s in shapes.items() if s)

    def _require_certainty(self, uncertainty: float, tol: float, advice: str) -> None:
        if not uncertainty <= tol / 10:
            found = f"is certain only to {uncertainty:.1e}" if uncertainty < 1 else "was not found"
            raise RuntimeError(
                f"cvxpy's answer to {self.name!r} {found}, so no solver can be judged on it at "
                f"tol = {tol:g}. {advice}; or raise tol."
            )
