"""``dmlteach compare``: from a file to a report, and to a folder that holds the model."""

import argparse
import io
import json
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from dmlteach import __version__
from dmlteach._support.writing import write_whole
from dmlteach.comparison import _compare, _inputs
from dmlteach.comparison._result import Comparison
from dmlteach.files import reading, roles
from dmlteach.files.cells import as_csv

MODEL, VERSIONS = "model.joblib", "versions.json"
SAVED = (MODEL, VERSIONS, "verdict.txt", "table.csv", "gains.png")
IMPORTANCES = ("importances.csv", "importances.png")
_MOST_SHUFFLED, _MOST_DRAWN = 200, 30  # features
_TAKEN = "{} exists. Pass another folder to --save."


def run(args: argparse.Namespace) -> None:
    if args.save:  # check the folder first, since the comparison is slow
        try:
            args.save.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=args.save).close()
        except OSError as error:
            fault = f"Cannot write in {args.save}: {error.strerror}."
            raise OSError(f"{fault} Pass another folder to --save.") from None
        if taken := [name for name in SAVED + IMPORTANCES if (args.save / name).exists()]:
            raise FileExistsError(_TAKEN.format(args.save / taken[0]))
    result = _compared(args)
    print(result, flush=True)
    if args.save:
        print()
        _save(result, args.save)


def versions() -> dict[str, str]:
    """Return the versions of the libraries whose objects a saved model holds."""
    return {"dmlteach": __version__} | {n: version(n) for n in ("numpy", "pandas", "scikit-learn")}


def _compared(args: argparse.Namespace) -> Comparison:
    options = {"keep": args.keep, "drop": args.drop}
    options |= {option: [name] for option in ("groups", "time") if (name := getattr(args, option))}
    with reading.opened(args.file, args.header, args.encoding, args.sheet) as table:
        read = reading.labelled(table, args.target, options, args.decimal, mixed=True)
    X, y = pd.DataFrame(read.columns), pd.Series(read.y, name=read.label)
    groups, time = (read.named.get(option, [None])[0] for option in ("groups", "time"))
    try:
        given = _inputs.read(X, y, groups, time, (), (), read.found)
        how = args.scoring, args.hold_out_classes, args.jobs, args.seed
        result = _compare.run(given, *how, verbose=sys.stderr.isatty())
    except ValueError as error:
        raise ValueError(f"{args.file.name}, with the labels in {read.label!r}:\n{error}") from None
    said = [warning[0].upper() + warning[1:] for warning in table.warnings]
    result.notes = list(dict.fromkeys(said + result.notes))
    return result


def _save(result: Comparison, folder: Path) -> None:
    joblib.dump(result.model, model := io.BytesIO())
    table = as_csv([["candidate", *result.table], *result.table.itertuples()])
    texts = json.dumps(versions(), indent=2) + "\n", f"{result}\n", table
    contents = [model.getvalue(), *(text.encode() for text in texts), _drawn(result.plot, 4)]
    _write(folder, SAVED, contents)
    if (result.roles == roles.FEATURE).sum() > _MOST_SHUFFLED:
        print(f"Importances are saved only for up to {_MOST_SHUFFLED} features.")
        return
    importances = result.importances()
    top = 100 * importances[:_MOST_DRAWN]
    listed = ", ".join(f"{name!r} {points:.1f}" for name, points in top[:3].items())
    print(f"The largest importances, in points: {listed}.")

    def draw(ax: Any) -> None:
        ax.barh(range(len(top)), top)
        ax.set_yticks(range(len(top)), [name[:40] for name in top.index], parse_math=False)
        ax.invert_yaxis()
        ax.set_xlabel("held-out score lost when the column is shuffled (points)")

    table = as_csv([["column", "importance"], *importances.items()])
    _write(folder, IMPORTANCES, [table.encode("utf-8-sig"), _drawn(draw, 1.2 + len(top) / 4)])


def _drawn(draw: Any, height: float) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure((7, height), layout="constrained")
    draw(figure.subplots())
    figure.savefig(picture := io.BytesIO(), format="png", dpi=150)
    return picture.getvalue()


def _write(folder: Path, names: tuple[str, ...], contents: list[bytes]) -> None:
    for name, content in zip(names, contents, strict=True):
        if not write_whole(folder / name, content):
            raise FileExistsError(_TAKEN.format(folder / name))
    print(f"Saved {', '.join(names)} in {folder}.", flush=True)
