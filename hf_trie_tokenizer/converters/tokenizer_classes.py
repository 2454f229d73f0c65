"""What transformers' tokenizer classes add to a vocabulary file: ids, templates and defaults.

Needed only for a folder without a tokenizer.json, which would spell all of that out.
"""

import re
from typing import Any

from ..core.vocabulary import AddedToken, checked_id
from .imported import Imported, SourceEncoder

_STARTS_WITH_BOS = {"llama", "mistral", "mixtral", "gemma", "gemma2"}
_WITHOUT_TEMPLATE = {"gpt2", "gptneo", "gptneox", "gptj", "qwen2"}
BERT_LIKE = {
    *("bert", "distilbert", "mobilebert", "squeezebert", "convbert", "electra", "layoutlm", "mpnet")
}
# Their cls and sep tokens, if they have any, go around no text.
DECODERS = _STARTS_WITH_BOS | _WITHOUT_TEMPLATE
# These keep the file's ids, and their configs say all the rest.
_PLAIN = (
    _WITHOUT_TEMPLATE
    | BERT_LIKE
    | {"roberta", "bart", "longformer", "debertav2", "bigbird", "pretrained", "trie"}
)


def family(options: dict[str, Any]) -> str:
    """The same name for `XLMRobertaTokenizerFast` and for the model type `xlm-roberta`."""
    return re.sub(r"[-_]|tokenizer(fast)?$", "", str(options.get("tokenizer_class") or "").lower())


def apply_class(imported: Imported, options: dict[str, Any]) -> None:
    name = imported.family
    if name in ("t5", "mt5", "umt5") and imported.kind == "sentencepiece":
        _add_sentinels(imported, options.get("extra_ids", 100 if name == "t5" else 0))
        imported.config |= {"template": "$A </s>", "pair_template": "$A </s> $B </s>"}
    elif name == "xlmroberta" and imported.kind == "sentencepiece":
        _use_fairseq_ids(imported)
    elif name == "whisper":
        start = "<|startoftranscript|> <|notimestamps|>"
        imported.config["template"] = f"{start} $A <|endoftext|>"
        imported.config["pair_template"] = f"{start} $A $B:1 <|endoftext|>:1"
    elif name in _STARTS_WITH_BOS:
        options.setdefault("add_bos_token", True)
    elif name and name not in _PLAIN:
        imported.cannot_honour(
            f"whatever the class {options['tokenizer_class']!r:.60} does to ids and text (to have "
            "that, convert a tokenizer.json of it, if AutoTokenizer's save_pretrained writes one)"
        )


def _add_sentinels(imported: Imported, count: int) -> None:
    if imported.find(" <extra_id_0>") is None and imported.find("<extra_id_0>") is None:
        checked_id(len(imported.pieces) + max(count, 0) - 1, "the last of the extra_ids")
        for number in reversed(range(count)):
            imported.add_token(AddedToken(f"<extra_id_{number}>"), len(imported.pieces))


def _use_fairseq_ids(imported: Imported) -> None:
    """Four special tokens take the place of SentencePiece's three, and the mask comes last."""
    if [imported.find(text) for text in ("<unk>", "<s>", "</s>")] != [0, 1, 2]:
        raise ValueError("the model does not start with <unk>, <s> and </s>, as XLM-R's does")

    def moved(id_: int) -> int:
        return (3, 0, 2)[id_] if id_ < 3 else id_ + 1

    imported.pieces[:3] = [None] * 4
    imported.added = {moved(id_): token for id_, token in imported.added.items()}
    imported.decode_only = set(map(moved, imported.decode_only))
    imported.add_token(AddedToken("<pad>"), 1)
    imported.add_token(AddedToken("<mask>"), len(imported.pieces))
    load_bare = imported.load_encoder

    def load_encoder() -> SourceEncoder:
        assert callable(load_bare)
        encode = load_bare()
        return lambda texts: [list(map(moved, row)) for row in encode(texts)]

    imported.load_encoder = load_encoder
