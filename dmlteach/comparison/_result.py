"""From the folds' scores to a verdict, in words, as a table and as a picture."""

import html
import textwrap
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from dmlteach.comparison._candidates import GUESSING, LOGISTIC
from dmlteach.comparison._groups import N_FOLDS
from dmlteach.files.roles import FEATURE, GROUPS, TIME

_LEVEL = 0.05  # the chance that some learner is wrongly called better
_MOST_LISTED = 10  # classes in the report


class Comparison:
    """What `compare` found. Print it, or leave it as the last line of a notebook's cell."""

    better: str | None
    """The name of the best learner that is shown to beat no learning, or None."""
    verdict: str
    """The answer, in a sentence."""
    table: pd.DataFrame
    """Each candidate's mean ``score``, its ``gain`` over the best baseline, and that gain's
    interval, from ``low`` to ``high``. They are fractions, and are printed in per cent."""
    folds: pd.DataFrame
    """Each candidate's gain in each fold."""
    notes: list[str]
    """What was skipped, kept together, sampled or warned of."""
    roles: pd.Series = pd.Series(dtype=object)
    """What each column of X, and each named level of its index, was taken for."""
    class_scores: pd.Series | None = None
    """The share of each class's held-out rows that the model got right. None for a search."""
    euclidean: str
    """The name of the best Euclidean metric."""
    model: Any
    """A pipeline fitted on all the rows, with ``better`` or else ``euclidean``, and then k-NN.
    ``model[:-1].transform`` maps raw rows."""

    # A result that was pickled by release 0.3.0 lacks these.
    _labels: Any = None  # of the rows that the model searches, in its order
    _trial: Any = None  # the judge, the chosen steps and five folds, for the importances

    @property
    def _baseline(self) -> str:
        """The best baseline, over which the gains are measured."""
        return (self.folds == 0).all().idxmax()

    def __init__(
        self,
        scores: pd.DataFrame,
        learners: list[str],
        measure: str,
        n_rows: int,
        n_units: int,
        notes: list[str],
        premise: str = "",
    ) -> None:
        means, self._measure, self.notes = scores.mean(), measure, notes
        baselines = [name for name in scores if name not in [*learners, LOGISTIC]]
        best = means[baselines].idxmax()
        self.euclidean = means[baselines].drop(GUESSING).idxmax()
        self.folds = scores.sub(scores[best], axis=0)
        n_folds, ends = min(len(scores), n_units), {}  # the groups limit the independent folds
        width = _critical_value(self.folds[learners], n_folds - 1)
        for name in scores:
            # The best baseline may only be the luckiest, so a learner has to beat each of them.
            others = [best] if name in baselines else baselines
            gains = (scores[name] - scores[other] for other in others)
            ends[name] = np.min([_interval(g, width, n_folds, n_rows) for g in gains], 0)
        ends[best] = np.zeros(2)
        self.table = pd.DataFrame({"score": means, "gain": self.folds.mean()})
        self.table[["low", "high"]] = np.clip(list(ends.values()), -1, 1)
        shown = [name for name in learners if self.table.loc[name, "low"] > 0]
        self.better = means[shown].idxmax() if shown else None
        level = 1 - 2 * stats.t.sf(width, n_folds - 1)
        self.verdict = f"{self._sentence(self.better or means[learners].idxmax(), level)} {premise}"
        model = scores[self.better or self.euclidean]
        if _interval(model - scores[GUESSING], width, n_folds, n_rows)[0] <= 0:
            notes.append(
                "The model handed back is not shown to beat guessing, so its predictions and its "
                "importances may be mere noise."
            )
        elif LOGISTIC in means and means[LOGISTIC] > model.mean():
            notes.append(
                "Logistic regression scores higher than the model handed back. If classes are all "
                "that you need, you may need no metric."
            )

    def _sentence(self, name: str, level: float) -> str:
        score, gain, low, high = 100 * self.table.loc[name]
        facts = (
            f"{score:.1f}% against {score - gain:.1f}% in {self._measure}, a difference of "
            f"{gain:+.1f} points ({level:.0%} interval {low:+.1f} to {high:+.1f})."
        )
        if self.better:
            return f"{name} is better than {self._baseline}: it scores {facts}"
        return f"No learner is shown to be better than {self._baseline}: {name} scores {facts}"

    def _in_per_cent(self) -> pd.DataFrame:
        return (100 * self.table).round(1) + 0.0

    def _opening(self) -> list[str]:
        """Return a line for the labels, one for each other role, and one for the features."""
        if self._labels is None:
            return []
        name, n_classes = self._labels.name, self._labels.nunique()
        source = "y" if name is None else f"column {name!r}"
        lines = [f"Labels: {source}, with {n_classes:,} classes in {len(self._labels):,} rows"]
        features = self.roles.index[self.roles == FEATURE]
        for role in self.roles[self.roles != FEATURE].unique():
            title = role.capitalize() if role in (GROUPS, TIME) else f"Left out ({role})"
            lines.append(f"{title}: {', '.join(map(repr, self.roles.index[self.roles == role]))}")
        categories = getattr(self.model[0], "categories", [])
        numbers = features.difference(categories, sort=False)
        for kind, names in [("numbers", numbers), ("categories", categories)]:
            if shown := ", ".join(map(repr, names)):
                shown = shown if len(shown) < 160 else f"{len(names):,} columns"
                lines.append(f"Features ({kind}): {shown}")
        return lines

    def _remarks(self) -> list[str]:
        if self.class_scores is None:
            return self.notes
        scores, which = self.class_scores, "By class"
        if len(scores) > _MOST_LISTED:
            scores, which = scores.nsmallest(_MOST_LISTED), f"In its {_MOST_LISTED} worst classes"
        listed = ", ".join(f"{score:.0%} of {name!r}" for name, score in scores.items())
        model = self.better or self.euclidean
        return [f"The model handed back is {model}. {which}, it gets right {listed}.", *self.notes]

    def __repr__(self) -> str:
        def filled(lines: Any, indent: str = "  ") -> str:
            wrapper = textwrap.TextWrapper(88, "", indent, break_on_hyphens=False)
            return "\n".join(map(wrapper.fill, lines))

        verdict, notes = filled([self.verdict], ""), filled(f"- {x}" for x in self._remarks())
        parts = filled(self._opening()), verdict, self._in_per_cent().to_string(), notes
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        opening = "<br>".join(map(html.escape, self._opening()))
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self._remarks())
        page = f"<p><b>{html.escape(self.verdict)}</b></p>{self._in_per_cent().to_html()}"
        # Wrap each dollar sign in a span, so that the notebook does not start a formula there.
        return f"<div><p>{opening}</p>{page}<ul>{notes}</ul></div>".replace("$", "<span>$</span>")

    def importances(self) -> pd.Series:
        """Return the held-out score that the model loses when each feature is shuffled.

        The model is fitted again in five of the folds. A column's values are then shuffled among
        the held-out rows, and the score that this costs is its importance, as a fraction. Columns
        that say the same thing cover for each other, and so each may seem unimportant.

        Returns
        -------
        pandas.Series
            By the names of your columns, the most important first. A category is one column.
        """
        judge, steps, folds = self._require(self._trial)
        if sparse.issparse(judge.X):
            raise ValueError("X is sparse and wide, and has too many columns to shuffle each.")
        names = self.roles.index[self.roles == FEATURE]
        with warnings.catch_warnings(action="ignore"):  # the notes have what these fits warn of
            losses = np.mean([judge.losses(steps, fold, list(names)) for fold in folds], axis=0)
        importances = pd.Series(losses, names, name="importance")
        return importances.sort_values(ascending=False, kind="stable")

    def neighbors(self, rows: Any) -> pd.DataFrame:
        """Return the rows of your table that vote on each new row, the nearest first.

        Parameters
        ----------
        rows : DataFrame, array or sparse matrix
            New rows, raw, as ``model.predict`` takes them.

        Returns
        -------
        pandas.DataFrame
            A line for each pair: the new ``row``, the ``rank`` and the ``neighbor``, its ``label``,
            and their ``distance`` in the model's metric. Rows are named by their index, or else by
            their position.
        """
        labels = self._require(self._labels)
        rows = rows.to_frame().T.infer_objects() if isinstance(rows, pd.Series) else rows
        distances, nearest = self.model[-1].kneighbors(self.model[:-1].transform(rows))
        (n, k), found = nearest.shape, labels.iloc[nearest.ravel()]
        names = rows.index if isinstance(rows, pd.DataFrame) else pd.RangeIndex(n)
        return pd.DataFrame(
            {
                "row": names.to_flat_index().repeat(k),
                "rank": np.tile(np.arange(1, k + 1), n),
                "neighbor": found.index.to_flat_index(),
                "label": found.to_numpy(),
                "distance": distances.ravel(),
            }
        )

    def _require(self, part: Any) -> Any:
        if part is None:
            raise ValueError("This result was saved by release 0.3.0. Run compare again.")
        return part

    def plot(self, ax: Any = None) -> Any:
        """Draw each fold's gain, and their mean with its interval. Return the axes."""
        from dmlteach import plots

        ax = ax or plots.panels(width=7, height=1.1 + 0.36 * len(self.table))
        spread = np.linspace(-0.25, 0.25, len(self.folds))
        for k, (name, row) in enumerate((100 * self.table).iterrows()):
            colour = plots.COLORS[1 if name == self.better else 0]
            ax.plot(100 * self.folds[name], k + spread, ".", color=colour, alpha=0.5)
            ax.plot([row["low"], row["high"]], [k, k], color="black")
            ax.plot(row["gain"], k, "D", color="black", markersize=5)
        ax.axvline(0, color="0.6", linewidth=1, zorder=0)
        ax.set_yticks(range(len(self.table)), self.table.index, parse_math=False)
        ax.invert_yaxis()
        ax.set_xlabel(f"gain in {self._measure} over {self._baseline} (points)")
        ax.set_title("a dot for each fold; the mean and its interval in black")
        return ax


def _critical_value(gains: pd.DataFrame, freedom: int) -> float:
    """Return the t that the largest of the learners' t statistics exceeds with chance `_LEVEL`.

    It is simulated from the correlations of their gains, and lies between the value for one learner
    and Bonferroni's, which is too strict for learners that agree from fold to fold.
    """
    least, most = stats.t.isf([_LEVEL, _LEVEL / gains.shape[1]], freedom)
    alike = np.where(np.eye(gains.shape[1]), 1, gains.round(12).corr().fillna(0))
    draws = stats.multivariate_t(shape=alike, df=freedom, allow_singular=True).rvs(100_000, 0)
    luckiest = draws.reshape(100_000, -1).max(axis=1)
    return float(np.clip(np.quantile(luckiest, 1 - _LEVEL), least, most))


def _interval(gains: pd.Series, width: float, n_folds: int, n_rows: int) -> Any:
    """Return the mean gain ± ``width`` standard errors, as Nadeau and Bengio (2003) correct them.

    The folds share most of their training rows, so more of them do not shrink the variance to 0.
    """
    variance = max(gains.var(), (N_FOLDS / n_rows) ** 2)  # a fold can always differ by a row
    error = np.sqrt(variance * (1 / n_folds + 1 / (N_FOLDS - 1)))
    return gains.mean() + np.array([-width, width]) * error
