"""SciPy's L-BFGS as a generator, which is the form of every solver here."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from greenlet import getcurrent, greenlet
from scipy.optimize import minimize

from dmlteach._support.validation import Floats

_Record = TypeVar("_Record")


def lbfgs_steps(
    objective: Callable[[Floats], tuple[float, Floats, _Record]], x: Floats, memory: int
) -> Iterator[_Record]:
    """Yield a record after each step from x. ``objective`` returns a value, gradient and record.

    SciPy keeps the loop to itself, so it runs as a coroutine. It hands over each point that it
    wants evaluated, and None after each step.
    """
    hand_over = getcurrent().switch
    options = {"maxcor": memory, "ftol": 0, "gtol": 0, "maxiter": 2**30, "maxfun": 2**30}
    settings = {"jac": True, "method": "L-BFGS-B", "options": options}
    scipy = greenlet(lambda: minimize(hand_over, x, callback=lambda _: hand_over(None), **settings))
    try:
        request = scipy.switch()
        while not scipy.dead:
            value, gradient, record = objective(request)
            request = scipy.switch((value, gradient))
            if request is None:
                yield record
                request = scipy.switch()
    finally:
        scipy.throw()
