"""vocab.json: names and ids. The file does not say how its names are spelled, but they show it."""

from typing import Any

from ..notation import ALPHABET
from .imported import Imported, SourceEncoder, stock_encoder
from .source import Source
from .spelling import BYTE_TOKEN, Spelling, import_names
from .wordpiece import apply_bert_rules

_USUAL_SPECIALS = ("<|endoftext|>", "<|startoftext|>", "<s>", "</s>", "<unk>", "<pad>", "<mask>")


def read(vocab: dict[str, Any], source: Source) -> Imported:
    letters = set("".join(vocab))
    inside_alphabet = sum(map(set(ALPHABET).issuperset, vocab)) if "Ġ" in letters else 0
    spelling = Spelling(is_byte_level=inside_alphabet > 0.9 * len(vocab))
    if (
        not spelling.is_byte_level
        and " " not in letters
        and any(name.startswith("▁") for name in vocab)
    ):
        spelling.space = "▁"
        spelling.has_byte_tokens = sum(bool(BYTE_TOKEN.fullmatch(name)) for name in vocab) == 256
    if sum(name.endswith("</w>") for name in vocab) > len(vocab) // 10 + 1:
        spelling.word_end = "</w>"
    imported = import_names("vocab.json", vocab.items(), spelling)
    if spelling == Spelling() and "[UNK]" in vocab and any(name.startswith("##") for name in vocab):
        imported.notes.append("Its names are WordPiece's, so BERT's rules apply.")
        apply_bert_rules(imported)
        return imported
    imported.mark_special(_USUAL_SPECIALS)
    if spelling.space:
        imported.config["add_prefix_space"] = True
        imported.notes.append(
            "Its names are SentencePiece's: ▁ is a space, and a text starts with one."
        )
    if spelling.word_end:
        imported.cannot_honour("the end-of-word mark </w>, which becomes a space")
    if spelling.is_byte_level and (merges := source.find("merges.txt")):

        def load_encoder() -> SourceEncoder:
            import tokenizers

            lines = merges.read_text(encoding="utf-8-sig").splitlines()
            pairs = [
                tuple(line.split(" ")) for line in lines if line and not line.startswith("#version")
            ]
            stock = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, pairs))  # type: ignore[arg-type]
            stock.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
            return stock_encoder(stock)

        imported.load_encoder = load_encoder
    return imported
