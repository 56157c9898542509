"""The `qgit` command. Each subcommand has a module here, which imports the heavy libraries only when run."""

import importlib
import logging
import os
import sys
import warnings
from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand

from qgit_lib.errors import QgitError

COMMANDS = ("reproduce", "ask", "it", "relations", "tagger", "score", "pack", "train", "bench")

app = typer.Typer(
    help="Reproduce Li et al. 2019 and Lee et al. 2016, and run their models on your own text.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


class _Command(TyperCommand):
    """Refuses an option that takes one value but is given several, of which only the last would count."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise QgitError(f"{option.opts[0]} takes one value, and is given {count} times.")
        return super().parse_args(ctx, args)


for _name in COMMANDS:
    app.command(_name, cls=_Command)(importlib.import_module(f"{__name__}.{_name}").command)


def main() -> None:
    """Run a subcommand. Messages go to standard error, and an unusable call or file exits with 2."""
    log = logging.getLogger("qgit_lib")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    warnings.formatwarning = lambda message, *_, **__: f"qgit: warning: {message}\n"
    # Huge pages spare torch most of its page faults, which are a fifth of a training step on a CPU.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    try:
        app(prog_name="qgit")
    except (QgitError, OSError) as error:
        print(f"qgit: {error}", file=sys.stderr)
        sys.exit(2)
