"""The `qgit` command. Each subcommand has a module here, which imports the heavy libraries only when run."""

import importlib
import logging
import os
import sys
import warnings

import typer

from qgit_lib.errors import QgitError

COMMANDS = ("reproduce", "ask", "it", "relations", "tagger", "score", "pack", "train", "bench")

app = typer.Typer(
    help="Reproduce Li et al. 2019 and Lee et al. 2016, and run their models on your own text.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _name in COMMANDS:
    app.command(_name)(importlib.import_module(f"{__name__}.{_name}").command)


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
