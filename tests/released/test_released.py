"""What was stored with any release still opens, and what was written against the last still runs.

tests/released/freeze.py made the fixtures. Additions pass; a removal or a change does not.
"""

import inspect
import json
import pickle
import pkgutil
import shutil
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from packaging.version import Version
from sklearn.base import clone

from dmlteach import experiments
from dmlteach._course import excerpts
from tests.released import freeze

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

FROZEN = Path(freeze.__file__).parent
RECORDS = {p.parent.name: json.loads(p.read_bytes()) for p in FROZEN.glob("*/outputs.json")}
RELEASES = sorted(RECORDS, key=Version)
OUTPUTS = {release: RECORDS[release]["outputs"] for release in RELEASES}
SURFACE = json.loads((FROZEN / RELEASES[-1] / "surface.json").read_bytes())
# The defaults that have changed on purpose since an earlier release, as CHANGELOG.md tells.
NEW_DEFAULTS = {"MCML": ["logdet_penalty", "max_iter"]}

every_release = pytest.mark.parametrize("release", RELEASES)
both_experiments = pytest.mark.parametrize(
    ("name", "arguments"), [("table2", freeze.TABLE2), ("figure3", freeze.FIGURE3)]
)


def frozen(names=None):
    """Parametrise a test by each release's pickles, or by those among them of these names."""
    cases = [(r, name) for r in RELEASES for name in OUTPUTS[r] if names is None or name in names]
    return pytest.mark.parametrize(("release", "name"), cases)


def unpickled(release, name):
    # These hold another library's objects, and no library reads the pickles of its own future.
    libraries = {
        "Table2": ["pandas"],
        "Figure3": ["pandas"],
        "pipeline": ["scikit-learn"],
        "Comparison": ["pandas", "scikit-learn"],
    }
    skip_if_older(release, libraries.get(name, []))
    return pickle.loads((FROZEN / release / "pickles" / f"{name}.pickle").read_bytes())


def skip_if_older(release, libraries):
    for library in libraries:
        if Version(version(library)) < Version(RECORDS[release]["libraries"][library]):
            pytest.skip(f"pickled with a newer {library}")


def assert_holds(today, recorded, where=""):
    """Today's value has all that was recorded; a dict may have gained keys."""
    if isinstance(recorded, dict):
        assert recorded.keys() <= today.keys(), where
        for key in recorded:
            assert_holds(today[key], recorded[key], f"{where}/{key}")
    elif isinstance(recorded, list):
        assert len(today) == len(recorded), where
        for number, pair in enumerate(zip(today, recorded, strict=True)):
            assert_holds(*pair, f"{where}/{number}")
    elif isinstance(recorded, float):
        assert today == pytest.approx(recorded, rel=1e-6, abs=1e-10), where
    else:
        assert today == recorded, where


@frozen()
def test_a_pickle_opens_and_gives_what_it_gave(release, name):
    thing = unpickled(release, name)
    assert repr(thing)
    assert_holds(freeze.outputs(name, pickle.loads(pickle.dumps(thing))), OUTPUTS[release][name])


@frozen(freeze.estimators())
def test_a_pickled_estimator_reprs_clones_and_refits_like_a_new_one(release, name):
    old, new = unpickled(release, name), freeze.estimators()[name]
    new.set_params(**{key: getattr(old, key) for key in NEW_DEFAULTS.get(name, [])})
    assert repr(old) == repr(new) and old.get_params() == new.get_params()
    assert name in old._repr_html_()
    new.fit(freeze.X, freeze.y)
    for model in (clone(old), old):
        np.testing.assert_array_equal(model.fit(freeze.X, freeze.y).components_, new.components_)

    recorded = OUTPUTS[release][name]
    assert [attribute for attribute in recorded["attributes"] if not hasattr(new, attribute)] == []
    assert recorded["history"].keys() <= new.history_.keys()
    # MCMLC has no optimum to reach, and so no tolerance.
    tolerance = 2 * (new.tol or 0.02)
    assert new.objective_ == pytest.approx(recorded["fitted"]["objective_"], rel=tolerance)


@frozen(freeze.variants())
def test_a_model_with_other_options_refits_like_a_new_one_of_its_parameters(release, name):
    old, given = unpickled(release, name), freeze.variants()[name][1]
    new = clone(old).fit(freeze.X, **given)
    np.testing.assert_array_equal(old.fit(freeze.X, **given).components_, new.components_)
    recorded = OUTPUTS[release][name]
    assert [attribute for attribute in recorded["attributes"] if not hasattr(new, attribute)] == []
    # How the batches are drawn, and how "auto" chooses, may improve. An optimum stays.
    if "stochastic" not in name and "auto" not in name:
        tolerance = 2 * (new.tol or 1e-6)
        assert new.objective_ == pytest.approx(recorded["fitted"]["objective_"], rel=tolerance)


@every_release
def test_an_unfitted_pickle_and_a_pipeline_refit(release):
    objective = unpickled(release, "unfitted").fit(freeze.X, freeze.y).objective_
    assert objective == pytest.approx(OUTPUTS[release]["MCMLA"]["fitted"]["objective_"], rel=2e-6)
    pipeline = clone(unpickled(release, "pipeline")).fit(freeze.TABLE, freeze.y)
    assert freeze.outputs("pipeline", pipeline) == OUTPUTS[release]["pipeline"]


@pytest.mark.parametrize("release", [r for r in RELEASES if (FROZEN / r / "compared").is_dir()])
def test_a_model_that_compare_saved_predicts_what_it_predicted(release):
    skip_if_older(release, ["pandas", "scikit-learn"])
    folder = FROZEN / release / "compared"
    rows = pd.read_csv(folder / "wines.csv").drop(columns="vine")
    predicted = joblib.load(folder / "model.joblib").predict(rows)
    assert list(predicted) == pd.read_csv(folder / "predicted.csv")["predicted"].tolist()


@every_release
@both_experiments
def test_saved_results_open_whole(release, name, arguments):
    results = getattr(experiments, f"stored_{name}")(FROZEN / release / "results")
    assert_holds(freeze.outputs(name.title(), results), OUTPUTS[release][name.title()])
    assert set(results.tasks["dataset"]) == set(arguments["datasets"])


@every_release
@both_experiments
def test_saved_tasks_are_found_and_used(release, name, arguments, tmp_path, capsys):
    cache = shutil.copytree(FROZEN / release / "tasks", tmp_path / "tasks")
    resumed = getattr(experiments, f"run_{name}")(**arguments, cache=cache, verbose=True).tasks
    assert f"{len(resumed)} of {len(resumed)} tasks are taken" in capsys.readouterr().err
    saved = getattr(experiments, f"stored_{name}")(FROZEN / release / "results").tasks
    pd.testing.assert_frame_equal(resumed, saved, check_dtype=False)


@every_release
def test_a_task_that_is_run_afresh_gives_the_released_score_and_replaces_it(release, tmp_path):
    # If the scores have changed for a good reason, raise _store._VALID_SINCE.
    cache = shutil.copytree(FROZEN / release / "tasks", tmp_path / "tasks")
    fresh = experiments.run_table2(**freeze.TABLE2, cache=cache, fresh=True).tasks
    saved = experiments.stored_table2(FROZEN / release / "results").tasks
    np.testing.assert_allclose(fresh["accuracy"], saved["accuracy"], atol=1.7)  # one row
    resumed = experiments.run_table2(**freeze.TABLE2, cache=cache).tasks
    assert resumed.equals(fresh) and not resumed["seconds"].equals(saved["seconds"])


def test_all_that_a_released_deck_or_sheet_quotes_is_still_in_the_lessons():
    lines = [line for path in FROZEN.glob("*/quoted.txt") for line in path.read_text().splitlines()]
    assert lines
    for kind, *names in map(str.split, lines):
        assert getattr(excerpts, kind.removeprefix("@"))(*names)


def broken_calls(released, today):
    """Say how a call that fitted the released parameters could fail, or change, with today's."""
    by_name = {name: (kind, default) for name, kind, default in today}
    for position, (name, kind, default) in enumerate(released):
        if kind.startswith("VAR"):
            if kind not in [kind for _, kind, _ in today]:
                yield f"{name} is gone"
        elif name not in by_name or by_name[name][0] == "POSITIONAL_ONLY" != kind:
            yield f"{name} is gone"
        elif kind != "KEYWORD_ONLY" and [p[:2] for p in today[position:][:1]] != [[name, kind]]:
            yield f"{name} has moved"
        elif default is not None and by_name[name][1] != default:
            yield f"{name} has another default"
    for name in by_name.keys() - {name for name, _, _ in released}:
        if by_name[name][1] is None and not by_name[name][0].startswith("VAR"):
            yield f"{name} is new and required"


@pytest.mark.parametrize(
    ("today", "faults"),
    [
        (lambda a, b=1, new=0, *, c=2, newer=0: 0, []),
        (lambda a=0, b=1, c=2: 0, []),
        (lambda a, b=1: 0, ["c is gone"]),
        (lambda a, *, b=1, c=2: 0, ["b has moved"]),
        (lambda a, new=0, b=1, *, c=2: 0, ["b has moved"]),
        (lambda a, b=1, *, c=3: 0, ["c has another default"]),
        (lambda a, b=1, *, c=2, new: 0, ["new is new and required"]),
    ],
)
def test_the_comparison_of_signatures_tells_a_break_from_an_addition(today, faults):
    released = freeze.parameters(lambda a, b=1, *, c=2: 0)
    assert list(broken_calls(released, freeze.parameters(today))) == faults


def test_every_documented_name_is_still_exported():
    for name in SURFACE["documented"]:
        module, _, path = name.partition(":")
        assert path.partition(".")[0] in pkgutil.resolve_name(module).__all__, name


def test_every_released_name_takes_every_released_call():
    faults = []
    for name, released in (SURFACE["documented"] | SURFACE["used"]).items():
        thing = pkgutil.resolve_name(name)
        if released is not None:
            found = broken_calls(released, freeze.parameters(thing))
            faults += [f"{name}: {fault}" for fault in found]
        elif inspect.isfunction(thing):
            faults.append(f"{name} has become a function")
    # CHANGELOG.md tells of this one change.
    assert {fault.partition(":")[2] for fault in faults} == {"MCML: max_iter has another default"}


def test_every_released_command_takes_its_arguments_and_needs_no_more():
    today = freeze.command_line()
    assert_holds(today, SURFACE["commands"])
    for command, released in SURFACE["commands"].items():
        added = today[command].keys() - released.keys()
        assert [name for name in added if today[command][name]["required"]] == []
