"""How often `dmlteach.compare` is wrong, and how long it takes. It prints Markdown rows.

python benchmarks/compare_trials.py [noise] [walks] [gains] [halves] [speed] [release]

All of them take about an hour. `release` needs the git history.
"""

import os
import subprocess
import sys
import time
import warnings

import numpy as np
from harness import HERE, RELEASE, peak_megabytes, unpacked_release
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from threadpoolctl import threadpool_limits

from dmlteach import compare, datasets

N_DRAWS, N_SPLITS = 200, 5
SUPPLIED = {"isolet", "usps", "olivetti-faces", "ar-faces"}


def grouped(rng):
    """Each of 20 subjects has a place, and a label that has nothing to do with it."""
    groups, noise = np.repeat(np.arange(20), 4), rng.normal(size=(80, 8)) * np.geomspace(0.1, 3, 8)
    return rng.normal(size=(20, 8))[groups] + noise, groups % 2, groups


NOISE = {
    "60 × 10, two classes": lambda rng: (rng.normal(size=(60, 10)), np.arange(60) % 2),
    "120 × 30, three classes": lambda rng: (rng.normal(size=(120, 30)), np.arange(120) % 3),
    "40 × 60, classes of 30 and 10": lambda rng: (rng.normal(size=(40, 60)), np.arange(40) < 30),
    "20 groups of 4 rows, labelled by group": grouped,
}


def noise():
    for name, draw in NOISE.items():
        draws = (draw(np.random.default_rng(seed)) for seed in range(N_DRAWS))
        n_better = sum(compare(*rows, verbose=False).better is not None for rows in draws)
        yield name, f'"better" in {n_better} of {N_DRAWS}'


def walks():
    """Six random walks, and labels that come in spells of 15 rows on average, whatever those do."""
    n_better = 0
    for rng in map(np.random.default_rng, range(N_DRAWS)):
        X, y = rng.normal(size=(300, 6)).cumsum(axis=0), np.cumsum(rng.random(300) < 1 / 15) % 2
        while np.ptp(y[:100]) == 0:  # compare refuses a past that has only one class
            y = np.cumsum(rng.random(300) < 1 / 15) % 2
        n_better += compare(X, y, time=range(300), verbose=False).better is not None
    yield "300 × 6 random walks, with a time", f'"better" in {n_better} of {N_DRAWS}'


def gains():
    yield "balance", compare(*datasets.load("balance"), verbose=False).verdict
    X, y = datasets.load("wine")
    noisy = (np.c_[X, np.random.default_rng(s).normal(size=(len(X), 20))] for s in range(10))
    n_better = sum(compare(rows, y, verbose=False).better is not None for rows in noisy)
    yield "wine with 20 columns of noise", f'"better" in {n_better} of 10'
    yield (
        "banking77",
        compare(*datasets.load("banking77"), scoring="map_at_r", verbose=False).verdict,
    )


def halves():
    """Give `compare` one half of a raw set, and judge its model on the other."""
    for name in sorted(set(datasets.available()) - SUPPLIED):
        X, y = datasets.load(name)
        splits = StratifiedShuffleSplit(
            N_SPLITS if len(y) < 3000 else 2, test_size=0.5, random_state=0
        )
        scores = []
        for train, test in splits.split(X, y):
            scalers = StandardScaler(), MinMaxScaler()
            models = [
                make_pipeline(s, KNeighborsClassifier()).fit(X[train], y[train]) for s in scalers
            ]
            models.append(compare(X[train], y[train], verbose=False).model)
            scores.append([100 * model.score(X[test], y[test]) for model in models])
        yield name, *(f"{score:.1f}" for score in np.mean(scores, axis=0))


def speed():
    large = "rng = np.random.default_rng(0); y = np.arange(100_000) % 10\n"
    large += "X = rng.normal(size=(100_000, 64)); X[:, :8] += rng.normal(size=(10, 8))[y]"
    sets = {name: f"X, y = datasets.load({name!r})" for name in ("wine", "optdigits")}
    for name, rows in (sets | {"100,000 × 64": large}).items():
        start = "import numpy as np; from dmlteach import compare, datasets\n"
        start += "from threadpoolctl import threadpool_limits; threadpool_limits(1)\n"
        began = time.perf_counter()
        peak = peak_megabytes(f"{start}{rows}\nprint(compare(X, y, verbose=False))")
        yield name, f"{time.perf_counter() - began:.0f} s", f"{peak:.0f} MB"


def release():
    """Time a call on wine, in turns with the last release. A first call loads the libraries."""
    code = "import time; from dmlteach import compare, datasets; X, y = datasets.load('wine')\n"
    code += "compare(X[::4], y[::4], verbose=False); start = time.process_time()\n"
    code += "compare(X, y, verbose=False); print(time.process_time() - start)"
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    def seconds(folder):
        return float(
            subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=one_thread)
        )

    with unpacked_release(RELEASE) as folder:
        then, now = np.min([[seconds(folder), seconds(HERE.parent)] for _ in range(3)], axis=0)
    yield "wine", f"{now:.1f} s against {then:.1f} s", f"{then / now:.2f}× faster"


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (noise, walks, gains, halves, speed, release)}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for trial in sys.argv[1:] or trials:
            for row in trials[trial]():
                print("|", " | ".join(row), "|", flush=True)
