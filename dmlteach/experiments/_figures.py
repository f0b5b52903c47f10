"""The figure of each experiment."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from dmlteach.plots import COLORS, MARKERS


def draw_table2(figure: Figure, cells: pd.DataFrame, title: str) -> None:
    """A panel for each set, with our mean and spread beside the paper's figure for each method."""
    by_set = cells.reset_index().groupby("dataset", sort=False)
    n_columns = min(len(by_set), 4)
    n_rows = -(-len(by_set) // n_columns)
    figure.set_size_inches(max(2.2 * n_columns + 1, 5.5), 1.75 * n_rows + 1)
    panels = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False).ravel()
    for ax, (name, row) in zip(panels, by_set, strict=False):
        places = np.arange(len(row))
        ours = ax.errorbar(
            row["accuracy"], places, xerr=row["spread"].fillna(0), fmt="o", ms=4, color=COLORS[0]
        )
        (paper,) = ax.plot(row["paper"], places, "x", color=COLORS[1], zorder=3)
        ax.set_yticks(places, row["method"])
        ax.set_ylim(len(row) - 0.5, -0.5)
        ax.set_title(name, fontsize="medium")
    for ax in panels[len(by_set) :]:
        ax.remove()
    figure.supxlabel("5-NN accuracy (%)", fontsize="medium")
    names = ["ours ± standard deviation over the folds", "the paper's"]
    figure.legend([ours, paper], names, loc="outside upper center", ncols=2, title=title)


def draw_figure3(
    figure: Figure, settings: pd.DataFrame, scores: dict[str, str], title: str
) -> None:
    """A row of panels for each set, with a panel for each score."""
    by_set = settings.groupby("dataset", sort=False)
    figure.set_size_inches(9.5, 2.3 * len(by_set) + 0.7)
    panels = figure.subplots(len(by_set), len(scores), sharex=True, sharey="row", squeeze=False)
    for row, (name, of_set) in zip(panels, by_set, strict=True):
        for ax, (score, heading) in zip(row, scores.items(), strict=True):
            _draw_curves(ax, of_set, score)
            stand_in = " (stand-in for AR)" if name == "olivetti-faces" else ""
            ax.set_title(f"{name}{stand_in}: {heading.lower()}", fontsize="medium")
        row[0].set_ylabel("1-NN error (%)")
        row[0].set_ylim(np.array([-0.04, 1.04]) * row[0].get_ylim()[1])
        row[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small", frameon=False)
    for ax in panels[-1]:
        ax.set_xlabel("share of the $n^2$ pairs in use")
        ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    figure.suptitle(title, fontsize="medium")


def _draw_curves(ax: Axes, settings: pd.DataFrame, score: str) -> None:
    of_method = dict(list(settings.groupby("method")))
    for method, style in (("Euclidean", ":"), ("MCML", "--")):
        ax.axhline(of_method[method][score].iloc[0], color="0.3", linestyle=style, label=method)
    curves = {"MCMLA(α)": of_method["MCMLA"]}
    curves |= {f"MCMLC({a:g}, β)": curve for a, curve in of_method["MCMLC"].groupby("alpha")}
    for (label, curve), color, marker in zip(curves.items(), COLORS, MARKERS, strict=False):
        ax.plot(curve["share"], curve[score], marker=marker, ms=4, color=color, label=label)
    ax.set_xscale("log")
    ax.set_xlim(0.006, 1)
