"""Defines `hf-trie compare`, which compares tokenizers on one text or on a corpus."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..corpus import Corpus
from ..corpus.sources import input_names
from ..support.files import read_limited_stream, write_atomically
from ..support.text import decode_text
from .config_options import without_none
from .corpus_options import CorpusFlags
from .mix_options import BalanceOption, WeightsOption, weights_by_name, weights_in_order
from .options import (
    JsonOption,
    ProgressOption,
    note_file_names,
    open_inputs,
    parse_token_count,
    refuse_other_options,
)
from .output import write_json, write_stderr, write_styled

if TYPE_CHECKING:
    from ..compare import CorpusComparison, TextComparison

# These parameters may be given without --corpus.
_FOR_ONE_TEXT = ("inputs", "file", "corpus", "others", "html", "as_json")


def compare(
    *,
    context: typer.Context,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(help="One text. With --corpus, these are files, folders or globs."),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--file", "-f", help="A file with the text, or - for standard input."),
    ] = None,
    others: Annotated[
        list[str] | None,
        typer.Option(
            "--with",
            help="Another tokenizer to compare: a Hub name, a folder, a tokenizer.json, a "
            "SentencePiece model or a tiktoken file. Repeatable.",
        ),
    ] = None,
    corpus: Annotated[
        bool, typer.Option("--corpus", help="Read the arguments as a corpus, and measure on it.")
    ] = False,
    vocab_size: Annotated[
        int | None,
        typer.Option(
            help="The number of ids of each tokenizer that is trained. Without this flag, only "
            "the tokenizers of --with are measured."
        ),
    ] = None,
    held_out: Annotated[
        list[str] | None,
        typer.Option(help="An input to measure on, instead of a tenth of the corpus. Repeatable."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="Break the figures down by this field, such as lang.")
    ] = None,
    pretrain: Annotated[
        str | None,
        typer.Option(
            metavar="TOKENS",
            help="For each lossless tokenizer, train a tiny model on this many tokens, such as 4M.",
        ),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(
            help="How many models --pretrain trains for each tokenizer. The default is 3."
        ),
    ] = None,
    digits: Annotated[
        int | None,
        typer.Option(help="The size of a group of digits, for every tokenizer that is trained."),
    ] = None,
    phrase_share: Annotated[
        float | None,
        typer.Option(help="The share of learned ids for phrases, in the trie that has them."),
    ] = None,
    all_algorithms: Annotated[
        bool, typer.Option("--all", help="Also compare words, code points and bytes as tokens.")
    ] = False,
    timed: Annotated[
        bool, typer.Option("--time", help="Measure speed, load time and memory.")
    ] = False,
    save: Annotated[
        Path | None, typer.Option(help="A folder in which to save the trained tokenizers.")
    ] = None,
    unsplit_bpe: Annotated[
        bool,
        typer.Option(
            "--unsplit-bpe", help="Also train a BPE whose tokens may span words, which is slow."
        ),
    ] = False,
    example: Annotated[
        list[str] | None, typer.Option(help="A text to show token by token. Repeatable.")
    ] = None,
    sample_mb: Annotated[
        float | None,
        typer.Option(help="The most text to train tokenizers on, in MB. The default is 30."),
    ] = None,
    weights: WeightsOption = None,
    balance: BalanceOption = None,
    held_out_mb: Annotated[
        float | None,
        typer.Option(help="The most text to measure on, in MB. The default is 6, or 24 with --by."),
    ] = None,
    seed: Annotated[int, typer.Option(help="The seed for the held-out split and the samples.")] = 0,
    corpus_flags: CorpusFlags,
    html: Annotated[
        Path | None, typer.Option(help="Also write an HTML report with charts to this file.")
    ] = None,
    progress: ProgressOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how BPE, Unigram, WordPiece, words, characters and the trie split a text.

    With --corpus, measure the tokenizers that --with names. With --vocab-size, also train the trie,
    BPE, Unigram and WordPiece on the same text. With --pretrain, measure how well a model learns.
    """
    from ..compare import compare_corpus, compare_text

    inputs = inputs or []
    result: TextComparison | CorpusComparison
    if corpus:
        if not inputs or file:
            raise ValueError(
                "expected: hf-trie compare --corpus FILES, with --vocab-size N or --with TOKENIZER"
            )
        if seeds is not None and pretrain is None:
            raise ValueError("--seeds needs --pretrain")
        _refuse_stray_files(inputs)
        training = corpus_flags.open(inputs)
        held_out_corpus = corpus_flags.open(held_out) if held_out else None
        input_files = [*training.files, *(held_out_corpus.files if held_out_corpus else ())]
        _check_html_path(html, [Path(each.location) for each in input_files])
        tokens = None
        if pretrain is not None:
            tokens = parse_token_count(pretrain, "--pretrain takes a number of tokens, such as 4M")
        result = compare_corpus(
            training,
            vocab_size,
            held_out=held_out_corpus,
            by=by,
            pretrain=tokens,
            **without_none(seeds=seeds),
            digits=digits,
            phrase_share=phrase_share,
            others=others or (),
            all_algorithms=all_algorithms,
            unsplit_bpe=unsplit_bpe,
            timed=timed,
            save=save,
            examples=example or None,
            sample_mb=sample_mb,
            held_out_mb=held_out_mb,
            seed=seed,
            progress=progress,
            weights=_parse_weights(weights, training, by),
            balance=balance,
        )
    else:
        refuse_other_options(context, _FOR_ONE_TEXT, "--corpus")
        _check_html_path(html, [file] if file else [])
        result = compare_text(_read_text(inputs, file), others=others or ())

    # The HTML file is written first, so that a long run is not lost if standard output is closed.
    if html:
        write_atomically(html, result.to_html().encode())
    if as_json:
        write_json(result.to_dict())
    else:
        write_styled(result, *(getattr(result, "examples", ()) if example else ()))
    if html:
        write_stderr(f"wrote {html}")
    if save:
        write_stderr(f"saved the tokenizers in {save}")


def _parse_weights(weights: str | None, corpus: Corpus, by: str | None) -> dict[str, float] | None:
    if weights is None:
        return None
    return weights_by_name(weights) if by else weights_in_order(weights, input_names(corpus))


def _read_text(inputs: list[str], file: Path | None) -> str:
    """Returns the one text to compare, from the argument, the file or standard input."""
    if len(inputs) + bool(file) > 1:
        raise ValueError("give one text, in quotes or with --file; for files, add --corpus")
    if inputs:
        note_file_names(inputs)
        return inputs[0]
    opened = open_inputs([file] if file else None)
    return "".join(decode_text(read_limited_stream(each, name), name) for name, each in opened)


def _refuse_stray_files(inputs: list[str]) -> None:
    """Refuses a training input that directly follows the value of `--held-out`.

    The shell expands `--held-out *.txt` into several names. Only the first would be held out, and
    the others would silently be trained on.
    """
    for option, _, following in zip(sys.argv, sys.argv[1:], sys.argv[2:], strict=False):
        if option == "--held-out" and following in inputs:
            raise ValueError(
                f"{following} follows --held-out, which takes one name, and would be trained on. "
                "Repeat --held-out or quote a glob, and put training files right after --corpus."
            )


def _check_html_path(path: Path | None, inputs: list[Path]) -> None:
    """Refuses an `--html` path that cannot be written, or that holds anything but a report.

    An empty file may be replaced too. The check runs first, so that a mistake wastes no long run.
    """
    from ..compare.page import SIGNATURE

    if path is None:
        return
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ValueError(f"{path} cannot be written: {path.parent} is missing or read-only")
    if not path.exists():
        return
    if any(each.exists() and each.samefile(path) for each in inputs):
        raise ValueError(f"{path} is an input: give --html another name")
    if path.is_file():
        with path.open("rb") as existing:
            start = existing.read(500)
        if not start or SIGNATURE.encode() in start:
            return
    raise ValueError(f"{path} exists, and is no earlier report: give --html another name")
