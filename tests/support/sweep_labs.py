"""Run every lab's checks on each bundled set and 25 seeds, with each right solution that we have.

It prints each failure, and for each tolerance the largest share of it that a right answer used.
The exit status is 1 if a right answer fails, or uses more than half of a tolerance.
"""

import argparse
import contextlib
import functools
import io
import itertools
import os
import sys
import time
import warnings
from unittest import mock

import joblib
import numpy as np
from tqdm import tqdm

from dmlteach import datasets, mcml
from tests.support.lab_cells import SOURCES, cells, execute, other_solutions, points, solved


def measure(names, record):
    """Make the lab's two tests of a tolerance tell `record` what share of it is used."""
    compare, at_most = names["compare"], names["at_most"]

    def where():
        frame = sys._getframe(2)
        return frame.f_code.co_filename, frame.f_lineno

    def measured_compare(what, yours, right, mistakes=None, tol=1e-7, **hints):
        record(where(), names["differs_by"](np.real(yours), right) / tol)
        compare(what, yours, right, mistakes, tol, **hints)

    def measured_at_most(value, limit, message):
        record(where(), value / limit)
        at_most(value, limit, message)

    names.update(compare=measured_compare, at_most=measured_at_most)


def remembering(function, results):
    def remembered(*arguments, **options):
        key = function.__name__, joblib.hash((arguments, options))
        if key not in results:
            results[key] = function(*arguments, **options)
        return results[key]

    return remembered


def try_variant(lab, data, seed, checks, used):
    """Yield a line for each of the checks that a right solution fails."""
    references = {}  # which are the same for every solution
    bound = mock.patch.object(mcml, "convex_bound", remembering(mcml.convex_bound, references))
    for way, code in ({"model": ""} | other_solutions(lab)).items():
        case = f"lab {lab}, {data}, seed {seed}, {way}"
        names = solved(lab, DATA=data, SEED=seed)
        exec(code, names)
        if "known_problem" in names:
            names["known_problem"] = remembering(names["known_problem"], references)

        def record(place, share, case=case):
            used[place] = max(used.get(place, (0, "")), (share, case))

        measure(names, record)
        for id in checks:
            try:
                # Watching for borrowed packages changes no number, and would double the time.
                with mock.patch("sys.setprofile"), bound, contextlib.redirect_stdout(io.StringIO()):
                    execute(lab, id, names)
            except Exception as error:
                yield f"{case}, {id}: {error!r}"


def draws_rows(lab, id):
    names = solved(lab)
    names["sample"] = mock.Mock(wraps=names["sample"])
    with contextlib.redirect_stdout(io.StringIO()):
        execute(lab, id, names)
    return names["sample"].called


def variants(lab, sets, seeds):
    """Yield the data, the seed and the checks to run. A check that draws no rows needs one set."""
    checks = list(points(lab, "check"))
    on_data = [id for id in checks if draws_rows(lab, id)]
    if "DATA =" not in cells(lab)["settings"].source:
        sets = ["its own data"]
    for seed, data in itertools.product(seeds, sets):
        yield data, seed, checks if data == sets[0] else on_data


def sweep(lab, sets, seeds):
    """Print a lab's failures and margins, and return whether they are acceptable."""
    used, failures, start = {}, 0, time.process_time()
    cases = list(variants(lab, sets, seeds))
    for variant in tqdm(cases, f"lab {lab}", disable=None):
        for failure in try_variant(lab, *variant, used):
            failures += 1
            tqdm.write(failure)
    for (id, line), (share, case) in sorted(used.items()):
        if share > 1e-3:
            print(f"{share:8.3f} of the tolerance in {id}, line {line} ({case})")
    seconds = time.process_time() - start
    print(f"lab {lab}: {failures} failures in {len(cases)} variants, {seconds:.0f} s of CPU")
    return not failures and max(used.values())[0] <= 0.5


def main():
    os.environ.pop("DMLTEACH_DATA", None)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labs", type=int, nargs="+", default=list(SOURCES))
    parser.add_argument("--data", nargs="+", default=datasets.available())
    parser.add_argument("--seeds", type=int, nargs="+", default=range(25))
    args = parser.parse_args()
    datasets.load, datasets.texts = functools.cache(datasets.load), functools.cache(datasets.texts)
    warnings.simplefilter("error", UserWarning)  # a check that warns would puzzle a student
    passed = [sweep(lab, args.data, args.seeds) for lab in args.labs]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
