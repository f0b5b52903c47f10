"""From the folds' scores to a verdict, in words, as a table and as a picture."""

import html
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from dmlteach.comparison._candidates import GUESSING, LOGISTIC
from dmlteach.comparison._groups import N_FOLDS

_LEVEL = 0.05  # the chance that some learner is wrongly called better


class Comparison:
    """What `compare` found. Print it, or leave it as the last line of a notebook's cell."""

    better: str | None
    """The name of the best learner that is shown to beat no learning, or None."""
    verdict: str
    """The answer, in a sentence."""
    table: pd.DataFrame
    """Each candidate's mean ``score``, its ``gain`` over the best rival, and that gain's interval,
    from ``low`` to ``high``. They are fractions, and are printed in per cent."""
    folds: pd.DataFrame
    """Each candidate's gain in each fold."""
    notes: list[str]
    """What was left out, kept together, sampled or warned of."""
    euclidean: str
    """The name of the best Euclidean metric."""
    model: Any
    """A pipeline fitted on all the rows, with ``better`` or else ``euclidean``, and then k-NN.
    ``model[:-1].transform`` maps raw rows."""

    def __init__(
        self,
        scores: pd.DataFrame,
        learners: list[str],
        measure: str,
        n_rows: int,
        n_units: int,
        notes: list[str],
    ) -> None:
        means, self._measure, self.notes = scores.mean(), measure, notes
        rivals = [name for name in scores if name not in [*learners, LOGISTIC]]
        self._rival = means[rivals].idxmax()
        self.euclidean = means[rivals].drop(GUESSING).idxmax()
        self.folds = scores.sub(scores[self._rival], axis=0)
        n_folds, ends = min(len(scores), n_units), {}  # no more folds are independent than groups
        width = _critical_value(self.folds[learners], n_folds - 1)
        for name in scores:
            # The best rival may only be the luckiest, so a learner has to beat each of them.
            others = [self._rival] if name in rivals else rivals
            gains = (scores[name] - scores[other] for other in others)
            ends[name] = np.min([_interval(g, width, n_folds, n_rows) for g in gains], 0)
        ends[self._rival] = np.zeros(2)
        self.table = pd.DataFrame({"score": means, "gain": self.folds.mean()})
        self.table[["low", "high"]] = list(ends.values())
        shown = [name for name in learners if self.table.loc[name, "low"] > 0]
        self.better = means[shown].idxmax() if shown else None
        self.verdict = self._sentence(self.better or means[learners].idxmax())
        if LOGISTIC in means and means[LOGISTIC] > means[self.better or self._rival]:
            notes.append(
                "Logistic regression scores higher than the model handed back. If classes are all "
                "that you need, you may need no metric."
            )

    def _sentence(self, name: str) -> str:
        score, gain, low, high = 100 * self.table.loc[name]
        facts = (
            f"{score:.1f}% against {score - gain:.1f}% in {self._measure}, a gain of "
            f"{gain:+.1f} points (interval {low:+.1f} to {high:+.1f})."
        )
        if self.better:
            return f"{name} is better than {self._rival}: it scores {facts}"
        return f"No learner is shown to be better than {self._rival}: {name} scores {facts}"

    def _in_per_cent(self) -> pd.DataFrame:
        return (100 * self.table).round(1) + 0.0

    def __repr__(self) -> str:
        notes = [textwrap.fill(f"- {note}", 88, subsequent_indent="  ") for note in self.notes]
        parts = textwrap.fill(self.verdict, 88), self._in_per_cent().to_string(), "\n".join(notes)
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        page = f"<p><b>{html.escape(self.verdict)}</b></p>{self._in_per_cent().to_html()}"
        # A dollar sign in an element of its own starts no formula.
        return f"<div>{page}<ul>{notes}</ul></div>".replace("$", "<span>$</span>")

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
        ax.set_xlabel(f"gain in {self._measure} over {self._rival} (points)")
        ax.set_title("a dot for each fold; the mean and its interval in black")
        return ax


def _critical_value(gains: pd.DataFrame, freedom: int) -> float:
    """Return the t that the luckiest of these learners exceeds one time in twenty, by chance.

    Learners that agree from fold to fold are not separate tries. Bonferroni's rule takes them so.
    """
    least, most = stats.t.isf([_LEVEL, _LEVEL / gains.shape[1]], freedom)
    alike = np.where(np.eye(gains.shape[1]), 1, gains.round(12).corr().fillna(0))
    draws = stats.multivariate_t(shape=alike, df=freedom, allow_singular=True).rvs(100_000, 0)
    luckiest = draws.reshape(100_000, -1).max(axis=1)
    return float(np.clip(np.quantile(luckiest, 1 - _LEVEL), least, most))


def _interval(gains: pd.Series, width: float, n_folds: int, n_rows: int) -> Any:
    """Return the mean gain, less and plus ``width`` of Nadeau and Bengio's (2003) standard errors.

    The folds share most of their training rows, so more of them do not shrink the variance to 0.
    """
    variance = max(gains.var(), (N_FOLDS / n_rows) ** 2)  # a fold can always differ by a row
    error = np.sqrt(variance * (1 / n_folds + 1 / (N_FOLDS - 1)))
    return gains.mean() + np.array([-width, width]) * error
