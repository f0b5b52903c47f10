"""Run the examples on a page of the manual."""

import io
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout

from dmlteach.cli import main
from tests.support import ROOT


def blocks(name):
    """Return the kind and the text of each block of code on a page."""
    page = (ROOT / "docs" / f"{name}.md").read_text("utf-8")
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page)


def commands(block):
    """Return the arguments of each command in a `console` block, with the output below it."""
    found = re.findall(r"(?m)^\$ dmlteach (.*)\n((?:(?!\$ ).*\n)*)", block)
    return [(shlex.split(line), shown) for line, shown in found]


def outputs_of(name, names=None):
    """Yield each output that the page shows, with what its code or command really prints.

    A `text` block shows the output of the `python` block above it. A `console` block holds
    commands, each after a `$`, with their output. The code's variables are left in `names`.
    """
    names, printed = {} if names is None else names, io.StringIO()
    for kind, block in blocks(name):
        if kind == "python":
            with redirect_stdout(printed := io.StringIO()):
                exec(block, names)
        elif kind == "text":
            yield block, printed.getvalue()
        elif kind == "console":
            for arguments, shown in commands(block):
                with redirect_stdout(printed := io.StringIO()), redirect_stderr(printed):
                    main(arguments)
                yield shown, printed.getvalue()
