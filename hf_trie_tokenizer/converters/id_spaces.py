"""Tokenizer classes that number a SentencePiece model's pieces in a way of their own.

Needed only for a folder without a tokenizer.json, which would have the final ids.
"""

from typing import Any

from ..vocabulary import AddedToken
from .imported import Imported

_UNCHANGED = ("llama", "mistral", "mixtral", "gemma", "albert", "xlnet", "debertav2", "bigbird")


def apply_id_space(imported: Imported, options: dict[str, Any]) -> None:
    name = str(options.get("tokenizer_class") or "")
    family = (
        name.lower()
        .replace("-", "")
        .replace("_", "")
        .removesuffix("fast")
        .removesuffix("tokenizer")
    )
    if family in ("t5", "mt5", "umt5"):
        count = options.get("extra_ids", 100 if family == "t5" else 0)
        if imported.find(" <extra_id_0>") is None and imported.find("<extra_id_0>") is None:
            for number in reversed(range(count)):
                imported.add_token(AddedToken(f"<extra_id_{number}>"), len(imported.pieces))
        imported.config |= {"template": "$A </s>", "pair_template": "$A </s> $B </s>"}
    elif family == "xlmroberta":
        _use_fairseq_ids(imported)
    elif family.startswith(_UNCHANGED):
        options.setdefault("add_bos_token", family.startswith(_UNCHANGED[:4]))
    elif family:
        imported.cannot_honour(
            f"any renumbering by the class {name!r:.60}. To be sure of its ids, load it with "
            "AutoTokenizer, call save_pretrained, and convert that folder"
        )


def _use_fairseq_ids(imported: Imported) -> None:
    """Four special tokens take the place of SentencePiece's three, and the mask comes last."""
    if [token.text for id_, token in sorted(imported.added.items()) if id_ < 3] != [
        "<unk>",
        "<s>",
        "</s>",
    ]:
        raise ValueError("the model does not start with <unk>, <s> and </s>, as XLM-R's does")
    moved = {0: 3, 1: 0, 2: 2}
    imported.pieces[:3] = [None] * 4
    imported.added = {moved.get(id_, id_ + 1): token for id_, token in imported.added.items()}
    imported.decode_only = {id_ + 1 for id_ in imported.decode_only}
    imported.add_token(AddedToken("<pad>"), 1)
    imported.add_token(AddedToken("<mask>", lstrip=True), len(imported.pieces))
    load_bare = imported.load_encoder
    if callable(load_bare):
        imported.load_encoder = lambda: (
            lambda texts: [[moved.get(id_, id_ + 1) for id_ in row] for row in load_bare()(texts)]
        )
