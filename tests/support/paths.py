"""Send every twinned function down one path, whatever the size of its problem."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from dmlteach import _fast
from dmlteach._fast import compiler, in_blocks

PATHS = ["plain", "compiled", "in blocks"]


@contextmanager
def forced(path):
    limit = np.inf if path == "plain" else -1
    twins = {name: twin._replace(plain_up_to=limit) for name, twin in _fast.TWINS.items()}
    del twins["row_norms"]  # which follows the form of Z, and so the path of z_matrix
    with (
        patch.dict(_fast.TWINS, twins),
        patch.object(compiler, "has_numba", lambda: path == "compiled"),
        patch.object(in_blocks, "_BLOCK", 200),
    ):
        yield
