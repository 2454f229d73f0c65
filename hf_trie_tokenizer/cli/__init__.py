"""The `hf-trie` command."""

import gc
import os
import sys
import warnings
from typing import Annotated

import typer

from . import compare, convert, decode, encode, export, extend, inspect, rename, shard, train
from .output import tell

app = typer.Typer(
    help="Greedy longest-prefix tokenization on a trie.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    *(encode.encode, decode.decode, convert.convert, train.train, extend.extend),
    *(rename.rename, shard.shard, export.export, compare.compare, inspect.inspect),
):
    app.command()(_command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"hf-trie {version('hf-trie-tokenizer')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    # A vocabulary is many small objects without cycles, which the collector would scan again and
    # again.
    gc.set_threshold(200_000)
    warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
    try:
        # Or else, on Windows, a text such as "*" or "$PATH" would be expanded before we see it.
        app(prog_name="hf-trie", windows_expand_args=False)
    except BrokenPipeError:
        # The reader has what it wanted. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (ValueError, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            tell(f"error: {error.filename}: {error.strerror}")
        else:
            tell(f"error: {error}")
        sys.exit(1)
