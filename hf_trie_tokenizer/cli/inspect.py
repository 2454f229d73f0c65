"""Defines `hf-trie inspect`, which describes, compares and audits tokenizers and shards."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..core.facts import NO_DROP_IN, describe
from ..core.growth import compatibility
from ..corpus import Corpus
from ..formats.folder_reading import find_outdated_files
from ..formats.folder_writing import is_trie_tokenizer_folder
from ..support.naming import numbered_repeats, public_names
from ..tokenizer import Tokenizer, engine_of, load
from .corpus_options import CorpusFlags, report_skipped
from .inspect_shards import inspect_shards
from .options import JsonOption, open_tokenizer
from .output import write_facts, write_json


def inspect(
    *,
    tokenizer: Annotated[
        str | None,
        typer.Argument(help="A saved folder, any source that convert takes, or shards."),
    ] = None,
    other: Annotated[
        str | None,
        typer.Argument(help="A second tokenizer, to compare with the first or with the shards."),
    ] = None,
    card: Annotated[
        bool, typer.Option("--card", help="Write a Hub-style card into the tokenizer's folder.")
    ] = False,
    corpus: Annotated[
        list[str] | None,
        typer.Option(help="Held-out text for an audit, or for the card. Repeatable."),
    ] = None,
    as_list: Annotated[bool, typer.Option("--list", help="List every piece.")] = False,
    search: Annotated[
        str | None, typer.Option(help="List the pieces that contain this text.")
    ] = None,
    corpus_flags: CorpusFlags,
    as_json: JsonOption = False,
    length: Annotated[
        int | None,
        typer.Option(help="For shards: print Megatron's --data-path for this sequence length."),
    ] = None,
) -> None:
    """Describe a tokenizer, by default the built-in one.

    With two tokenizers, say whether data made by each is valid under the other.

    With --corpus, audit its vocabulary: scripts, long, unreachable and unused pieces, characters
    without a piece, numbers and indentation.

    For a folder of shards, verify every file, and say whether they are valid for the tokenizer
    named second. The exit status is 1 if a file is damaged or the shards are not valid.
    """
    from ..shards.manifest import holds_shards

    if length is not None and (card or tokenizer is None or not holds_shards(Path(tokenizer))):
        raise ValueError("--length is for a folder of shards")
    if (as_list or search is not None) and card:
        raise ValueError("--list and --search do not go with --card")
    if not corpus and corpus_flags != CorpusFlags():
        raise ValueError("the options for reading a corpus need --corpus")
    if card:
        if tokenizer is None or other is not None or not is_trie_tokenizer_folder(Path(tokenizer)):
            raise ValueError("--card takes one saved folder, such as convert and train write")
        corpora = {name: corpus_flags.open(name) for name in corpus or ()}
        _write_card(Path(tokenizer), corpora, as_json)
        return
    if corpus or as_list or search is not None:
        from .inspect_vocabulary import inspect_vocabulary

        if other is not None or (tokenizer is not None and holds_shards(Path(tokenizer))):
            raise ValueError(
                "--corpus, --list and --search take one tokenizer. For several files, repeat "
                "--corpus or quote the glob"
            )
        texts = corpus_flags.open(corpus) if corpus else None
        # --list is a search for the empty string, which every piece contains.
        wanted = "" if as_list and search is None else search
        inspect_vocabulary(_open_any(tokenizer), texts, wanted, as_json)
        return
    if tokenizer is not None and holds_shards(Path(tokenizer)):
        inspect_shards(Path(tokenizer), other, length, as_json)
        return
    if tokenizer is not None and other is not None:
        _compare((tokenizer, open_tokenizer(tokenizer)), (other, open_tokenizer(other)), as_json)
    else:
        _describe(tokenizer, as_json)
    for name in filter(None, (tokenizer, other)):
        if is_trie_tokenizer_folder(Path(name)) and (problems := find_outdated_files(Path(name))):
            path = shlex.quote(name)
            raise ValueError(
                f"{'; '.join(problems)}. Saving replaces such files, unless they are cards that "
                f"you have edited: run `hf-trie convert {path} --out {path}`."
            )


def _open_any(source: str | None) -> Tokenizer:
    """Opens a tokenizer like `open_tokenizer`, but also converts a source that is no drop-in.

    That is safe here, because `inspect` writes no ids for a model to read.
    """
    from ..converters import convert

    return (
        load(source)
        if source is None or is_trie_tokenizer_folder(Path(source))
        else convert(source)
    )


def _describe(source: str | None, as_json: bool) -> None:
    facts = describe(engine_of(_open_any(source)).definition)
    if as_json:
        write_json(facts)
        return
    origin = facts.pop(NO_DROP_IN)
    remark = f"It is no drop-in: it gives other ids than the {origin} that it was converted from."
    shown = {
        name.replace("_", " ").capitalize(): _format_value(value) for name, value in facts.items()
    }
    write_facts(shown, [remark] if origin else [])


def _write_card(folder: Path, corpora: dict[str, Corpus], as_json: bool) -> None:
    from ..card import write_card

    names = numbered_repeats(public_names(corpora))
    path = write_card(folder, folder, corpora=dict(zip(names, corpora.values(), strict=True)))
    for corpus in corpora.values():
        report_skipped(corpus)
    if as_json:
        write_json({"card": str(path)})
    else:
        write_facts({"Card": path})


def _format_value(value: object) -> str:
    """Formats one value of a tokenizer's description for a person to read."""
    match value:
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case dict() if value:
            entries = [f"{name} = {each}" for name, each in value.items()]
            if len(entries) > 8:
                entries[8:] = [f"and {len(entries) - 8:,} more"]
            return ", ".join(entries)
        case list():
            return "; ".join(value) or "nothing"
    return str(value or "none")


def _compare(first: tuple[str, Tokenizer], second: tuple[str, Tokenizer], as_json: bool) -> None:
    """Prints whether ids that each of two named tokenizers made are valid under the other."""
    pair = [(name, engine_of(core).definition) for name, core in (first, second)]
    verdicts = [
        (maker_name, reader_name, compatibility(maker, reader))
        for (maker_name, maker), (reader_name, reader) in (pair, pair[::-1])
    ]
    if as_json:
        write_json(
            {
                "tokenizers": [describe(definition) for _, definition in pair],
                "data": [
                    {
                        "made_by": maker,
                        "read_by": reader,
                        "valid": verdict.is_valid,
                        "reason": verdict.reason,
                    }
                    for maker, reader, verdict in verdicts
                ],
            }
        )
        return
    write_facts(
        {
            name: f"{len(core):,} ids, version {core.version}, {core.fingerprint}"
            for name, core in (first, second)
        },
        [
            f"Data made by {maker} is {'valid' if verdict.is_valid else 'not valid'} "
            f"under {reader}: {verdict.reason}."
            for maker, reader, verdict in verdicts
        ],
    )
