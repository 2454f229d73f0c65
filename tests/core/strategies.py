"""Random tokenizers, and texts over the same few characters, so that pieces really match."""

import functools
import io

import sentencepiece
from hypothesis import strategies as st
from sentencepiece import sentencepiece_model_pb2

from hf_trie_tokenizer import Config
from hf_trie_tokenizer.core.config import BertNormalization, SentencePieceNormalization
from hf_trie_tokenizer.core.definition import Definition
from hf_trie_tokenizer.core.vocabulary import AddedToken, Vocabulary, place_pieces

ALPHABETS = [
    "ab",
    "ab c",
    "aA <>#,\n",
    "a é語🥝\u00a0",
    "eE \u0301\u0316\u0323\u0345é\u0130\ufb01\u200b\u1100\u1161\u11a8각語\t",
]


@functools.cache
def character_map():
    """Returns SentencePiece's default character map, which only training a model produces."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["ab"]), model_writer=model, model_type="char", minloglevel=2
    )
    proto = sentencepiece_model_pb2.ModelProto.FromString(model.getvalue())
    return proto.normalizer_spec.precompiled_charsmap


def normalizations():
    return st.one_of(
        st.just("none"),
        st.sampled_from(["nfc", "nfkc", "nfd", "bert"]),
        st.just(BertNormalization(clean_text=False, split_cjk=False, strip_accents=True)),
        st.builds(
            SentencePieceNormalization,
            character_map=st.sampled_from([b"", character_map()]),
            collapse_spaces=st.booleans(),
        ),
    )


@st.composite
def cases(draw, lossless=False):
    """Draws a definition, and a text as `str` or bytes in which its pieces and tokens occur."""
    alphabet = draw(st.sampled_from(ALPHABETS))
    words = st.text(alphabet, min_size=1, max_size=6)
    fragments = st.builds(
        lambda word, i: word.encode()[i : i + 3] or b"\xff", words, st.integers(0, 3)
    )
    pieces = draw(st.lists(words | fragments, max_size=25))
    pieces += draw(st.lists(st.sampled_from(alphabet), max_size=12))
    fields = {"match": draw(st.sampled_from(["codepoint", "byte"]))}
    fields["add_prefix_space"] = draw(st.booleans())
    if not lossless:
        fields |= {"normalization": draw(normalizations()), "lowercase": draw(st.booleans())}
        if draw(st.booleans()):
            fields |= {"fallback": "unk", "unk": "[?]"}
            if split := draw(
                st.sampled_from([None, None, "bert", "whitespace", "word-characters"])
            ):
                rule = {"split": split, "max_word_length": draw(st.sampled_from([3, 100]))}
                fields |= {"wordpiece": rule, "match": "codepoint", "add_prefix_space": False}
                pieces += [
                    "##" + word for word in draw(st.lists(words | st.sampled_from(alphabet)))
                ]
    strips = st.just(False) if lossless else st.booleans()
    flags = dict.fromkeys(["special", "single_word", "normalized"], st.booleans())
    tokens = draw(
        st.lists(st.builds(AddedToken, words, **flags, lstrip=strips, rstrip=strips), max_size=3)
    )
    # An import can give one id both roles, which `add_tokens` never does under a prefix space.
    apart = fields["add_prefix_space"] and (draw(st.booleans()) or " " in [t.text for t in tokens])
    vocabulary = Vocabulary(place_pieces(pieces)).with_tokens(tokens, prefix_space=apart)
    definition = Definition.create(vocabulary, Config(**fields), {})

    known = [piece for piece in pieces if isinstance(piece, str)] + [token.text for token in tokens]
    parts = draw(st.lists(st.sampled_from([*known, *alphabet]) | st.text(max_size=1), max_size=60))
    # Repeats make the text long enough for the kernel's lanes.
    text = "".join(parts) * draw(st.sampled_from([1, 1, 4, 9]))
    if draw(st.booleans()):
        return definition, text
    data, at = text.encode(), draw(st.integers(0, len(text)))
    return definition, data[:at] + draw(st.binary(max_size=3)) + data[at:]
