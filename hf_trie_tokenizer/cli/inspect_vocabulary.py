"""Implements `hf-trie inspect` with `--corpus`, `--list` or `--search`."""

import dataclasses
from collections.abc import Iterable

from ..corpus import Corpus
from ..support.display import count_with_noun
from ..tokenizer import Tokenizer, engine_of
from ..training.audit import Audit, PieceFacts, audit, count_uses, list_pieces
from ..training.texts import read_parts
from .corpus_options import report_skipped
from .output import write, write_json, write_stderr

_MAX_SHOWN = 10  # The printed audit shows this many entries of each list.


def inspect_vocabulary(
    tokenizer: Tokenizer, corpus: Corpus | None, search: str | None, as_json: bool
) -> None:
    """Prints the pieces that contain `search`, or the audit of `corpus` if `search` is None.

    With both, each listed piece also shows how often the corpus uses it.
    """
    engine, usage = engine_of(tokenizer), None
    if corpus:
        usage = count_uses(engine, read_parts(corpus, None))
        report_skipped(corpus)
    if usage and search is None:
        found = audit(engine, usage)
        if as_json:
            write_json(dataclasses.asdict(found))
        else:
            write("\n".join(_audit_lines(found)))
        return
    pieces = [each for each in list_pieces(engine, usage) if (search or "") in each.piece]
    if as_json:
        write_json(list(map(dataclasses.asdict, pieces)))
    elif pieces:
        write("\n".join(map(_piece_line, pieces)))
    else:
        write_stderr(f"no piece holds {search!r}")


def _piece_line(facts: PieceFacts) -> str:
    cells = [str(facts.id), repr(facts.piece), facts.script]
    if facts.unreachable:
        cells.append(f"unreachable: {facts.unreachable}")
    elif facts.uses is not None:
        cells.append(count_with_noun(facts.uses, "use") if facts.uses else "unused")
    return "\t".join(cells)


def _audit_lines(found: Audit) -> Iterable[str]:
    yield (
        f"{found.size:,} ids. The text has {found.bytes:,} bytes and {found.tokens:,} tokens: "
        f"{found.bytes / max(1, found.tokens):.2f} bytes a token."
    )
    yield "\nIds by script"
    for script, count in found.ids_by_script.items():
        yield f"  {script:<20}{count:>9,}{count / found.size:>8.1%}"
    yield "\nLongest pieces"
    yield from (f"  {each.id:>7}  {each.piece!r}" for each in found.longest[:_MAX_SHOWN])
    yield f"\nUnreachable pieces: {len(found.unreachable):,}"
    for each in found.unreachable[:_MAX_SHOWN]:
        yield f"  {each.id:>7}  {each.piece!r}: {each.unreachable}"
    share = len(found.unused) / found.size
    yield f"\nPieces that the text never uses: {len(found.unused):,}, or {share:.1%} of the ids"
    yield from (f"  {each.id:>7}  {each.piece!r}" for each in found.unused[:_MAX_SHOWN])
    what = "Characters that fall back to bytes" if found.fallback == "bytes" else "Unknown text"
    yield f"\n{what}: {count_with_noun(found.fallback_count, 'time')}"
    for text, count in list(found.commonest_fallbacks.items())[:_MAX_SHOWN]:
        code = f"  U+{ord(text):04X}" if len(text) == 1 else ""
        yield f"  {count:>7,}{code}  {text!r}"
    rule = f"always in groups of {found.digits}, from the left" if found.digits else "no rule"
    for title, cuts in ((f"Numbers: {rule}", found.numbers), ("Indentation", found.indentation)):
        yield f"\n{title}"
        for text, pieces in cuts.items():
            yield f"  {text!r:<18}{' '.join(map(repr, pieces))}"
    yield "\nFor every piece, add --list. To find some, add --search TEXT."
