"""Detection, the formats with one entry a line, and SentencePiece models."""

import base64

from hf_trie_tokenizer.converters.readers import FORMATS
from hf_trie_tokenizer.converters.tiktoken_ranks import LINE
from hf_trie_tokenizer.tokenizer import engine_of

from ._converting import check_conversion
from ._samples import character_map, protos
from ._support import pack, scratch, unpack

_NAMES = ["vocab.txt", "a.vocab", "a.tiktoken", "rwkv.txt", "a.txt", "a.model", "a.json", "a"]
_FORMATS = [None, *FORMATS]
_BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
_UNIGRAM, _BPE = 1, 2


def seeds() -> list[bytes]:
    words = "[PAD]\n[UNK]\n[CLS]\n[SEP]\nred\n##s\n\nThe\n"
    files: list[tuple[str, str | bytes]] = [
        ("vocab.txt", words),
        ("vocab.txt", words.replace("\n", "\r\n").encode("utf-16")),
        ("a.vocab", "<unk>\t0\n<s>\t0\n▁red\t-1.5\n<0x41>\t-2e3\n"),
        ("a.tiktoken", "cmVk 0\nIA== 1\n4oI= 3\n= 4\n"),
        ("rwkv.txt", "1 'red' 3\n2 b'\\xe2\\x82' 2\n3 \"'\\u00e9\" 3\n"),
        ("a.txt", "red\n fox\n▁a\nred\n"),
        ("a.txt", "red\t2\nfox\t0\nThe\t1\n"),
        ("a.model", model(_UNIGRAM, character_map())),
        ("a.model", model(_BPE)),
        # These three take other paths because they have every byte.
        ("a.model", model(_BPE, has_bytes=True)),
        ("a.vocab", "".join(f"{name}\t0\n" for name in ["▁", "A", *_BYTE_TOKENS])),
        ("a", b"".join(b"%b %d\n" % (base64.b64encode(bytes([n])), n) for n in range(256))),
    ]
    return [pack(bytes([_NAMES.index(name), 0, 0]), content) for name, content in files]


def model(algorithm: int = _UNIGRAM, precompiled: bytes = b"", has_bytes: bool = False) -> bytes:
    proto = protos.ModelProto()
    kinds = {"<unk>": "UNKNOWN", "<s>": "CONTROL", "</s>": "CONTROL", "The": "UNUSED"}
    kinds |= {"fox": "USER_DEFINED", **dict.fromkeys(["▁", "▁red", "s"], "NORMAL")}
    kinds |= dict.fromkeys(_BYTE_TOKENS if has_bytes else [], "BYTE")
    for piece, kind in kinds.items():
        proto.pieces.add(piece=piece, score=-1, type=kind)
    proto.trainer_spec.MergeFrom(
        protos.TrainerSpec(
            model_type=algorithm, byte_fallback=has_bytes, treat_whitespace_as_suffix=False
        )
    )
    rules = proto.normalizer_spec
    rules.add_dummy_prefix = rules.remove_extra_whitespaces = rules.escape_whitespaces = True
    rules.precompiled_charsmap = precompiled
    return bytes(proto.SerializeToString())


def check(data: bytes) -> None:
    header, content = unpack(data, 2)
    name, format, flags = header.ljust(3, b"\0")[:3]
    with scratch() as folder:
        path = folder / _NAMES[name % len(_NAMES)]
        path.write_bytes(content)
        tokenizer = check_conversion(
            path, folder, bool(flags & 1), _FORMATS[format % len(_FORMATS)]
        )
    if tokenizer and tokenizer.report and content.isascii() and b"\r" not in content:
        contents = engine_of(tokenizer).definition.vocabulary.contents()
        for id_, piece in _plainly(tokenizer.report.format, content, bool(flags & 1)).items():
            assert contents[id_] == piece


def _plainly(format: str, content: bytes, lossless: bool) -> dict[int, bytes]:
    """What ids must stand for, where the format makes that simple to say."""
    lines = content.split(b"\n")
    if format == "tiktoken":
        ranks = (line.split() for line in lines if LINE.fullmatch(line.decode()))
        return {int(rank): base64.b64decode(piece) for piece, rank in ranks}
    is_list = format == "list of pieces" or (format == "WordPiece vocab.txt" and not lossless)
    if is_list and b"\t" not in content and not content.lstrip().startswith(b"["):
        return {id_: line for id_, line in enumerate(lines) if line}
    return {}
