"""Small fits never wait for Numba, and large ones survive its absence and a broken cache."""

import json
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from dmlteach._fast import compiler
from tests.support import ROOT
from tests.support.estimators import NAMES, make

LOOP = """
from dmlteach._fast.compiler import kernel

@kernel
def add(x, y):
    return x + y

@kernel
def double(x):
    return add(x, x)
"""


def python(code, **variables):
    paths = [variables.pop("PYTHONPATH", ""), ROOT, os.getenv("PYTHONPATH")]
    variables["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, paths)))
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, text=True, env=os.environ | variables).strip()


@pytest.mark.slow
def test_the_first_fits_on_wine_run_the_plain_formulas_and_load_no_compiler():
    code = """
import sys
from sklearn.preprocessing import minmax_scale
from dmlteach import MCML, MCMLC, TPDML, datasets
X, y = datasets.load("wine")
called = set()
sys.setprofile(lambda frame, event, argument: called.add(frame.f_code.co_name))
for model in TPDML(), MCML(), MCMLC():
    model.fit(minmax_scale(X), y)
sys.setprofile(None)
print({"rows_by_distance", "sigma", "z_matrix", "softmax"} - called, "numba" in sys.modules)
"""
    assert python(code) == "set() False"


@pytest.mark.slow
def test_every_learner_works_where_numba_cannot_be_imported(scaled):
    code = """
import json, sys
sys.modules["numba"] = None
from sklearn.preprocessing import minmax_scale
from dmlteach import datasets
from tests.support.estimators import NAMES, make
X, y = datasets.load("balance")
models = [make(name).fit(minmax_scale(X)[:420], y[:420]) for name in NAMES]
print(json.dumps([model.converged_ and model.objective_ for model in models]))
"""
    X, y = (part[:420] for part in scaled("balance"))
    for name, objective in zip(NAMES, json.loads(python(code)), strict=True):
        model = make(name).fit(X, y)
        assert objective == pytest.approx(model.objective_, rel=model.tol or 1e-3), name


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["TPDML", "MCML", "MCMLC", "LMNN", "ITML", "DMLEig", "SCML"])
@pytest.mark.slow
def test_memory_is_bounded_without_numba(name, monkeypatch):
    monkeypatch.setattr(compiler, "has_numba", lambda: False)
    y = np.arange(2500) % 2
    X = np.random.default_rng(0).normal(size=(2500, 3)) + 6 * y[:, None]
    tracemalloc.start()
    try:
        make(name, max_iter=1).fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30e6  # one n × n array is 50 MB


def test_kernels_run_where_no_cache_folder_can_be_made(tmp_path):
    # Files stand where the cache folders would go, which stops even the superuser.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "loop.py").write_text(LOOP)
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    assert python("import loop; print(loop.double(21))", PYTHONPATH=tmp_path, **homes) == "42"


@pytest.mark.slow
def test_kernels_run_on_a_cache_that_is_full_or_damaged_and_mend_it(tmp_path):
    pytest.importorskip("resource")
    (tmp_path / "loop.py").write_text(LOOP)
    code = """
import importlib, os, pathlib, resource, signal, loop

def anew():
    double = importlib.reload(loop).double
    assert (double(21), double(0.5)) == (42, 1.0)
    return sum(double._ready.stats.cache_hits.values())

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
hits = [anew()]
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
hits += [anew(), anew()]
for ending, junk in ("nbi", b""), ("nbc", b"junk"):
    for file in pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).rglob(f"*.{ending}"):
        file.write_bytes(junk)
    hits += [anew(), anew(), anew()]
print(hits)
"""
    hits = python(code, PYTHONPATH=tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert hits == "[0, 0, 2, 0, 0, 2, 0, 0, 2]"


def test_ctrl_c_while_numba_loads_leaves_it_usable():
    code = """
import _thread, sys, threading, time
from dmlteach.neighbors import neighborhoods

def press():
    while "numba.core.types" not in sys.modules:
        time.sleep(0.001)
    _thread.interrupt_main()

X, y = [[i] for i in range(400)], [i % 2 for i in range(400)]
threading.Thread(target=press).start()
try:
    neighborhoods(X, y, 1)
except KeyboardInterrupt:
    print(neighborhoods(X, y, 1).other[:3].tolist())
"""
    assert python(code) == "[[1], [0], [1]]"


def test_a_kernel_that_fails_by_itself_is_not_run_again(tmp_path):
    (tmp_path / "loop.py").write_text(
        LOOP + "\n@kernel\ndef count(calls):\n    calls[0] += 1\n    assert calls[0] % 2 == 0\n"
    )
    code = """
import loop, numpy
calls = numpy.zeros(1)
for _ in range(3):
    try:
        loop.count(calls)
    except AssertionError:
        print(calls[0], end=" ")
"""
    assert python(code, PYTHONPATH=tmp_path) == "1.0 3.0"
