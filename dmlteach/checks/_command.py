"""``dmlteach check``: judge a program from a terminal. It imports little until it is run."""

import argparse
import runpy
import signal
import sys
from pathlib import Path
from typing import Any

_MODELS = ("tpdml", "mcml", "mcmla", "mcmlc", "lmnn", "itml", "dml_eig", "scml", "qp")
_CHOICES = f"{', '.join(_MODELS)}, or a .py file that defines `model` and `problems`"


def add_commands(commands: argparse._SubParsersAction) -> None:
    check = commands.add_parser(
        "check",
        usage="%(prog)s MODEL [options] -- PROGRAM [ARGUMENT ...]",
        description="Run PROGRAM on each problem. Its last argument is a folder that holds "
        "NAME.csv for each input, and it writes answer.csv there.",
        epilog="The exit status is 0 for a pass, 1 for a failure, and 2 if there is no verdict.",
    )
    add = check.add_argument
    add("model", nargs="?", default="", metavar="MODEL", help=_CHOICES)
    add("--tol", type=float, default=1e-4, help="how strict the check is (default: 1e-4)")
    scale = "a distance in the variables that matters to you; not for tpdml or mcml"
    add("--scale", type=float, metavar="S", help=scale)
    add("--repeats", type=int, metavar="N", help="run each problem N times")
    add("--time-limit", type=float, default=10, metavar="SECONDS", help="for a run (default: 10)")
    add("--stress", action="store_true", help="add the stress problems of tpdml or mcml")
    add("--example", choices=["solver.c", "solver.m"], help="print a solver in C, or in Octave")
    check.set_defaults(run=lambda args: _check(args, check))


def _check(args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    from dmlteach import checks

    if args.example:
        print((Path(__file__).parent / "examples" / args.example).read_text("utf-8"), end="")
        return 0
    if not args.after_dashes:
        parser.error("name the program after --, as in: dmlteach check tpdml -- ./solver")
    if args.stress and args.model not in _MODELS[:2]:
        parser.error("only tpdml and mcml have stress problems")
    # Treat SIGTERM as Ctrl-C, so that the program and its folder are cleaned up.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        solver = checks.program(args.after_dashes, time_limit=args.time_limit)
        if args.model in _MODELS[:2]:
            model, problems = args.model, ["default", "stress"] if args.stress else None
        elif args.model in _MODELS:
            model, problems = getattr(checks.models, args.model), None
        elif args.model.endswith(".py") and "model" in (names := _run(Path(args.model))):
            model, problems = names["model"], names.get("problems")
        else:
            parser.error(f"MODEL must be {_CHOICES}")
        options = {"tol": args.tol, "scale": args.scale, "repeats": args.repeats}
        report = checks.check_solver(solver, model, problems, **options)
    except Exception as error:  # the user's model may raise anything, and 1 would mean a verdict
        parser.exit(2, f"dmlteach: no verdict. {type(error).__name__}: {error}\n")
    finally:
        signal.signal(signal.SIGTERM, before)
    print(report)
    return 0 if report.passed else 1


def _run(path: Path) -> dict[str, Any]:
    """Return the names that a file defines. It may import its neighbours, as a script may."""
    sys.path.insert(0, str(path.resolve().parent))
    return runpy.run_path(str(path))
