"""Small tokenizers from which several targets make their seeds."""

import functools
from typing import Any

import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from hf_trie_tokenizer import Config, Tokenizer, build
from hf_trie_tokenizer.core.config import BertNormalization, SentencePieceNormalization
from hf_trie_tokenizer.core.vocabulary import AddedToken, Piece
from hf_trie_tokenizer.tokenizer import engine_of

from ._support import scratch

protos: Any = sentencepiece_model_pb2


@functools.cache
def character_map() -> bytes:
    """A precompiled map of three rules. A real one has 200 KB."""
    with scratch() as folder:
        (folder / "rules.tsv").write_text("FB01\t66 69\n54\t74\n65 301\tE9\n")
        normalizer = sentencepiece.SentencePieceNormalizer(rule_tsv=str(folder / "rules.tsv"))
    spec = protos.NormalizerSpec.FromString(normalizer.serialized_normalizer_spec())
    return bytes(spec.precompiled_charsmap)


def tokenizers() -> list[Tokenizer]:
    """One for each family of policies, most of them with earlier versions."""
    pieces: dict[Piece, int] = {"red": 0, " ": 1, "##s": 2, "<0x41>": 5, b"\xe2\x82": 6, "A": 7}
    unknown = Config(fallback="unk", unk="<unk>", template="<s> $A", pair_template="$A <s> $B:1")
    configs = [
        Config(match="byte", eos="</s>"),
        unknown,
        unknown.replace(normalization="nfkc", lowercase=True, add_prefix_space=True),
        unknown.replace(wordpiece=True, normalization=BertNormalization(split_cjk=False)),
        unknown.replace(normalization=SentencePieceNormalization(character_map=character_map())),
    ]
    with scratch():
        first = [build(pieces, config) for config in configs]
    return [first[1], *(_with_tokens(each.extend(["fox"])) for each in first)]


def _with_tokens(tokenizer: Tokenizer) -> Tokenizer:
    tokens = [AddedToken("<mask>", lstrip=True), AddedToken("red", False, normalized=True)]
    definition = engine_of(tokenizer).definition
    return Tokenizer(definition.changed(definition.vocabulary.with_tokens(tokens), mask="<mask>"))
