"""hf-trie compare"""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..corpus import Corpus
from ..corpus.sources import input_names
from ..support.files import read_opened, write_atomically
from ..support.text import decode_text
from .config_options import given
from .corpus_options import (
    DEFAULT_FIELDS,
    FieldOption,
    InputFormatOption,
    SkipBadOption,
    SplitOption,
)
from .mix_options import BalanceOption, WeightsOption, weights_by_name, weights_in_order
from .options import JsonOption, ProgressOption, note_file_names, open_inputs, refuse_other_options
from .output import tell, write_json, write_styled

if TYPE_CHECKING:
    from ..compare import CorpusComparison, TextComparison

_FOR_BOTH = ("inputs", "file", "corpus", "others", "html", "as_json")


def compare(
    context: typer.Context,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(help="One text, or with --corpus, files, folders or globs."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", help="Read the text; - is standard input.")
    ] = None,
    others: Annotated[
        list[str] | None,
        typer.Option(
            "--with",
            help="Add a Hub name, a folder, a tokenizer.json, a SentencePiece model or a tiktoken "
            "file. Repeatable.",
        ),
    ] = None,
    corpus: Annotated[
        bool, typer.Option("--corpus", help="Measure tokenizers on the files.")
    ] = False,
    vocab_size: Annotated[
        int | None,
        typer.Option(help="The ids that each may learn. Without it, only --with is measured."),
    ] = None,
    held_out: Annotated[
        list[str] | None,
        typer.Option(help="Measure on this, not on a tenth of the corpus. Repeatable."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="Break the figures down by this field, such as lang.")
    ] = None,
    pretrain: Annotated[
        str | None,
        typer.Option(
            metavar="TOKENS",
            help="Train a tiny model on so many tokens, such as 4M, under each lossless one.",
        ),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(help="How many models each tokenizer gets. By default 3.")
    ] = None,
    digits: Annotated[
        int | None, typer.Option(help="As in train, for all that are trained.")
    ] = None,
    phrase_share: Annotated[
        float | None, typer.Option(help="As in train, for the trie with phrases.")
    ] = None,
    all_algorithms: Annotated[
        bool, typer.Option("--all", help="Add words, code points and bytes.")
    ] = False,
    timed: Annotated[
        bool, typer.Option("--time", help="Measure speed, load time and memory.")
    ] = False,
    save: Annotated[
        Path | None, typer.Option(help="A folder for the tokenizers that are trained.")
    ] = None,
    unsplit_bpe: Annotated[
        bool, typer.Option("--unsplit-bpe", help="Add a BPE that may cross words. Slow to train.")
    ] = False,
    example: Annotated[
        list[str] | None, typer.Option(help="A text to show token by token. Repeatable.")
    ] = None,
    sample_mb: Annotated[
        float | None, typer.Option(help="The most text to train tokenizers on. By default 30.")
    ] = None,
    weights: WeightsOption = None,
    balance: BalanceOption = None,
    held_out_mb: Annotated[
        float | None,
        typer.Option(help="The most text to measure on. By default 6, or 24 with --by."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides the split and the samples.")] = 0,
    field: FieldOption = DEFAULT_FIELDS,
    input_format: InputFormatOption = None,
    split: SplitOption = "file",
    skip_bad: SkipBadOption = False,
    html: Annotated[Path | None, typer.Option(help="Also write a page, with charts.")] = None,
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
        reading: dict[str, Any] = {"field": field, "split": split, "skip_bad": skip_bad}
        training = Corpus(inputs, format=input_format, **reading)
        named = Corpus(held_out, format=input_format, **reading) if held_out else None
        read = [*training.files, *(named.files if named else ())]
        _check_page(html, [Path(each.location) for each in read])
        result = compare_corpus(
            training,
            vocab_size,
            held_out=named,
            by=by,
            pretrain=None if pretrain is None else _token_count(pretrain),
            **given(seeds=seeds),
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
            weights=_weights(weights, training, by),
            balance=balance,
        )
    else:
        refuse_other_options(context, _FOR_BOTH, "--corpus")
        _check_page(html, [file] if file else [])
        result = compare_text(_read_text(inputs, file), others=others or ())

    # The page comes first: a reader that closes the pipe early must not cost a long run.
    if html:
        write_atomically(html, result.to_html().encode())
    if as_json:
        write_json(result.to_dict())
    else:
        write_styled(result, *(getattr(result, "examples", ()) if example else ()))
    if html:
        tell(f"wrote {html}")
    if save:
        tell(f"saved the tokenizers in {save}")


def _weights(weights: str | None, corpus: Corpus, by: str | None) -> dict[str, float] | None:
    if weights is None:
        return None
    return weights_by_name(weights) if by else weights_in_order(weights, input_names(corpus))


def _token_count(text: str) -> int:
    found = re.fullmatch(
        r"([0-9]{1,15}(?:\.[0-9]+)?(?:e[0-9]{1,2})?)([kmb]?)", text.lower().replace("_", "")
    )
    if not found:
        raise ValueError(f"--pretrain takes a number of tokens, such as 4M, not {text!r:.60}")
    return round(float(found[1]) * {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}[found[2]])


def _read_text(inputs: list[str], file: Path | None) -> str:
    if len(inputs) + bool(file) > 1:
        raise ValueError("give one text, in quotes or with --file; for files, add --corpus")
    if inputs:
        note_file_names(inputs)
        return inputs[0]
    opened = open_inputs([file] if file else None)
    return "".join(decode_text(read_opened(each, name), name) for name, each in opened)


def _refuse_stray_files(inputs: list[str]) -> None:
    """The shell turns `--held-out *.txt` into one held-out file and more to train on."""
    for option, _, following in zip(sys.argv, sys.argv[1:], sys.argv[2:], strict=False):
        if option == "--held-out" and following in inputs:
            raise ValueError(
                f"{following} follows --held-out, which takes one name, and would be trained on. "
                "Repeat --held-out or quote a glob, and put training files right after --corpus."
            )


def _check_page(path: Path | None, inputs: list[Path]) -> None:
    """Before the long work, not after it."""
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
            if not (start := existing.read(500)) or SIGNATURE.encode() in start:
                return
    raise ValueError(f"{path} exists, and is no earlier report: give --html another name")
