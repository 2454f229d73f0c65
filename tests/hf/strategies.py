"""Hypothesis strategies for random tokenizers, and for texts that hit their tokens."""

import warnings

from hypothesis import reject
from hypothesis import strategies as st
from tokenizers import AddedToken

from hf_trie_tokenizer import Config, TrieTokenizer, build

# The letters include regex syntax, characters that have a meaning in tokenizer.json, and characters
# of two, three and four bytes.
LETTERS = [*"aaabbbcX   \n", *".(|\\#", *"éĠ中🥝\0"]
FRAGMENTS = [b"\xc3", b"\xf0\x9f", b" \xf0", b"\xa5\x9d", b"\xe4\xb8", b"\xa9a"]
SPECIAL = ["<s>", "</s>", "<pad>", "<unk>"]
TEMPLATES = [
    {},
    {"template": "<s> $A"},
    {"template": "<s> $A </s>", "pair_template": "<s> $A </s> $B:1 </s>:1"},
    {"template": "$A </s>", "pair_template": "$A </s> </s> $B </s>"},
]

words = st.lists(st.sampled_from(LETTERS), min_size=1, max_size=3).map("".join)
rarely = st.sampled_from([False, False, False, True])


@st.composite
def tokenizers(draw, *, tricky=True):
    """Draws a `TrieTokenizer`. Without `tricky`, its added tokens are ASCII without spaces."""
    pieces = draw(st.lists(words, max_size=12))
    fields = {"bos": "<s>", "eos": "</s>", "pad": "<pad>", "unk": "<unk>"}
    fields |= draw(st.sampled_from(TEMPLATES))
    if draw(rarely):
        pieces += [*"abc", "##a", "##b", *("##" + word for word in draw(st.lists(words)))]
        split = draw(st.sampled_from(["bert", "whitespace", "word-characters"]))
        rule = {"split": split, "max_word_length": draw(st.sampled_from([3, 100]))}
        fields |= {"wordpiece": rule | {"tidy": draw(st.booleans())}, "fallback": "unk"}
        if draw(st.booleans()):
            fields |= {"normalization": "bert", "lowercase": draw(st.booleans())}
    else:
        fields["match"] = draw(st.sampled_from(["codepoint", "byte"]))
        fields["fallback"] = "unk" if draw(rarely) else "bytes"
        fields["add_prefix_space"] = draw(st.booleans())
        fields["normalization"] = draw(st.sampled_from(["none"] * 7 + ["bert"]))
        pieces += draw(st.lists(st.sampled_from(FRAGMENTS), max_size=2))
    vocab = draw(st.permutations(pieces))
    if draw(rarely):
        vocab = {piece: 2 * place for place, piece in enumerate(vocab)}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "special"], rarely)
    contents = st.sampled_from(["<x>", "<x>>", "ab", "bca", "cc"])
    added = st.builds(
        AddedToken, contents | words if tricky else contents, normalized=st.booleans(), **flags
    )
    tokens = draw(st.lists(added, max_size=3))
    with warnings.catch_warnings(action="ignore"):
        tokenizer = TrieTokenizer.from_core(build(vocab, Config(**fields)), trim_offsets=False)
    if fields.get("add_prefix_space") and any(token.content == " " for token in tokens):
        reject()
    tokenizer.add_tokens(tokens)
    return tokenizer


def texts(tokenizer, max_size=8):
    known = [*tokenizer.get_added_vocab(), *(n for n in tokenizer.get_vocab() if "<0x" not in n)]
    parts = [name.removeprefix("##") for name in known if len(name) > 1] + LETTERS
    return st.lists(st.sampled_from(parts), max_size=max_size).map("".join)
