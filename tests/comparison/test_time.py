"""With a time, nothing learns from, or searches, what lies after the rows that judge it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

from dmlteach.comparison import _folds, _time
from tests.support.tables import buried, compare

DAYS = pd.date_range("2023-12-20", periods=300)
WALKS = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 6)).cumsum(axis=0))
SPELLS = np.arange(300) // 15 % 2


@given(
    seed=st.integers(0, 10**6), n_times=st.integers(6, 200), n_groups=st.sampled_from([10, 60, 0])
)
def test_each_fold_learns_from_earlier_rows_of_other_groups(seed, n_times, n_groups):
    rng = np.random.default_rng(seed)
    times, codes = rng.permutation(np.arange(400) % n_times), rng.integers(0, 2, 400)
    groups = rng.integers(0, n_groups, 400) if n_groups else np.arange(400)
    folds, _ = _folds.split(codes[:300], groups[:300], False, False, 4, rng, times[:300])
    folds = _folds.searching_all(folds, groups, times, 300)
    for train, [(searched, queries)] in folds:
        assert set(train) <= set(searched) and times[searched].max() < times[queries].min()
        assert not set(groups[searched]) & set(groups[queries])
    judged = np.concatenate([fold.searches[0][1] for fold in folds])
    assert len(folds) == 5 and len(set(judged)) == len(judged) >= (0 if n_groups else 190)


def test_the_score_is_that_of_a_loop_over_the_periods():
    right = [
        KNeighborsClassifier()
        .fit(WALKS[:t], SPELLS[:t])
        .score(WALKS[t : t + 40], SPELLS[t : t + 40])
        for t in range(100, 300, 40)
    ]
    result = compare(WALKS, SPELLS, time=DAYS)
    assert result.table.loc["Euclidean as given", "score"] == pytest.approx(np.mean(right))
    assert result.table["score"].max() < 0.7 < compare(WALKS, SPELLS).table["score"].max()
    assert "from the past" in result.verdict and result.model[-1].n_samples_fit_ == 300
    assert any("judge 200 of the 300 rows" in note for note in result.notes)


def test_every_way_to_give_the_time_gives_the_same_scores():
    expected, order = compare(WALKS, SPELLS, time=range(300)).table, np.arange(300)[::-1]
    for table, time in [
        (WALKS.set_axis(DAYS), None),
        (WALKS.set_axis(DAYS.to_period("D").rename("day")), None),
        (WALKS.assign(day=DAYS.tz_localize("UTC")), "day"),
        (WALKS.assign(day=DAYS.date), "day"),
        (WALKS.assign(day=DAYS.strftime("%d/%m/%Y")).set_index("day"), "day"),
    ]:
        result = compare(table.iloc[order], SPELLS[order], time=time)
        pd.testing.assert_frame_equal(result.table, expected)
        assert "time" in result.roles.tolist()
    assert "independent" in compare(WALKS.set_axis(DAYS), SPELLS, drop="index").verdict


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y%m%d", "%Y/%m/%d %H:%M", "%d.%m.%Y", "%m/%d/%Y", "%m/%d/%y", "%d/%m/%y"]
    + ["%d %B %Y", "%b %d, %Y", "%d-%b-%y"],
)
def test_dates_as_text_keep_their_order(form):
    assert _time.ranks(pd.Series(DAYS.strftime(form)), "day").tolist() == list(range(300))


def test_a_real_gain_shows_in_time_too_and_rows_without_a_time_are_skipped():
    result = compare(*buried(300), time=np.r_[np.nan, 1:300])
    assert result.better == "LDA" and "Rows without a time (1) were skipped." in result.notes


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ([f"{1 + k % 6}/{1 + k % 7}/2024" for k in range(300)], "the day or the month first"),
        (["soon", "2024-01-01"] * 150, "not all dates of one form"),
        (np.arange(300) // 60, "only 5 different times"),
        (SPELLS * 1000 + np.arange(300), "earliest rows have only one class"),
        ("day", "time must name a column"),
        (range(299), "each of the 300 rows"),
    ],
)
def test_a_time_that_cannot_be_used_is_refused(time, cause):
    with pytest.raises(ValueError, match=cause):
        compare(WALKS, SPELLS, time=time)
