"""Defines the `hf-trie` command. Each subcommand is a function in the module of its name.

Typer turns the parameters of such a function into flags, and its docstring into the help text. The
subcommands import what is slow to load only when they run, so that the program starts quickly.
"""

import gc
import os
import sys
import warnings
from typing import Annotated

import typer

from . import compare, convert, decode, encode, export, extend, inspect, rename, shard, train
from .flag_groups import with_flag_groups
from .output import write_stderr

app = typer.Typer(
    help="Greedy longest-prefix tokenization on a trie.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    encode.encode,
    decode.decode,
    convert.convert,
    train.train,
    extend.extend,
    rename.rename,
    shard.shard,
    export.export,
    compare.compare,
    inspect.inspect,
):
    app.command()(with_flag_groups(_command))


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
    """Runs the command, and reports a user's mistake as one message with the exit status 1."""
    # A vocabulary is many small objects without cycles. At the default threshold, the garbage
    # collector would scan them again and again.
    gc.set_threshold(200_000)
    # Freezing makes the collector skip the modules loaded so far, which shortens the exit. Later
    # modules must stay unfrozen, because Triton, which torch may load, would warn of leaks.
    gc.freeze()
    warnings.showwarning = lambda message, *_, **__: write_stderr(f"warning: {message}")
    try:
        # By default, Typer on Windows would expand an argument such as "*" or "$PATH".
        app(prog_name="hf-trie", windows_expand_args=False)
    except BrokenPipeError:
        # A reader such as `head` has closed the pipe, which needs no message. Standard output is
        # redirected so that Python's flush at exit does not raise the error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (ValueError, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            write_stderr(f"error: {error.filename}: {error.strerror}")
        else:
            write_stderr(f"error: {error}")
        sys.exit(1)
