"""The `qgit` command: arguments in, one call, printing. Heavy libraries are imported when needed."""

import logging
import os
import warnings
from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from qgit_lib import __version__
from qgit_lib.cli.export import export
from qgit_lib.cli.own_text import ask, it, relations
from qgit_lib.cli.report import bench, reproduce
from qgit_lib.cli.runs import check, missing, pack, record, tagger, train
from qgit_lib.cli.scores import score
from qgit_lib.errors import QgitError, as_a_command


class _Command(TyperCommand):
    """Refuses an option that takes one value but is given several, of which only the last would count."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise QgitError(f"{option.opts[0]} takes one value, and is given {count} times.")
        ctx.meta["words"] = list(args)  # in their order, which parsing loses
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Reproduce Li et al. 2019 and Lee et al. 2016, and run their models on your own text.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    reproduce,
    ask,
    export,
    it,
    relations,
    tagger,
    record,
    score,
    pack,
    check,
    train,
    missing,
    bench,
):
    app.command(cls=_Command)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"qgit {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run a subcommand. Messages go to standard error, and an unusable call or file exits with 2."""
    log = logging.getLogger("qgit_lib")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    warnings.formatwarning = lambda message, *_, **__: f"qgit: warning: {message}\n"
    # Huge pages spare torch most of its page faults, which are a fifth of a training step on a CPU.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    with as_a_command():
        app(prog_name="qgit")
