import io
import random

import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from hf_trie_tokenizer import TrieTokenizer
from hf_trie_tokenizer.converters.report import PROBES
from hf_trie_tokenizer.formats.sentencepiece_model import Model
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import convert_silently, run_python
from .support import AWKWARD, CHARACTERS, chunks, from_hub, hub_file, write

MODELS = {
    "google-t5/t5-small": "spiece.model",
    "FacebookAI/xlm-roberta-base": "sentencepiece.bpe.model",
}
LLAMA = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
Piece = sentencepiece_model_pb2.ModelProto.SentencePiece


def train(**options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter("\n".join(PROBES * 3).splitlines()),
        model_writer=model,
        **{"vocab_size": 600, "hard_vocab_limit": False, "minloglevel": 2, "num_threads": 1}
        | options,
    )
    return sentencepiece_model_pb2.ModelProto.FromString(model.getvalue())


def both(model, folder, **options):
    path = write(folder / "tokenizer.model", model.SerializeToString())
    return convert_silently(path, **options), sentencepiece.SentencePieceProcessor(str(path))


def assert_normalized_alike(tokenizer, processor, texts):
    normalize = engine_of(tokenizer).normalize
    prefix = " " if tokenizer.config.add_prefix_space else ""
    for text in texts:
        ours = normalize(text.encode(), is_whole=True).decode()
        # sentencepiece writes spaces as ▁, so its output cannot tell ▁ from a space.
        ours = (ours and prefix + ours).replace(" ", "▁")
        is_same = ours == processor.normalize(text)
        assert is_same, ascii(text[:300])


@pytest.mark.parametrize("options", [{}, LLAMA | {"model_type": "bpe", "byte_fallback": True}])
def test_our_schema_agrees_with_the_librarys_and_keeps_the_other_fields(options):
    def assert_alike(ours, theirs):
        for field in ours.DESCRIPTOR.fields:
            mine, other = getattr(ours, field.name), getattr(theirs, field.name)
            if field.name == "pieces":
                for pair in zip(mine, other, strict=True):
                    assert_alike(*pair)
            elif field.message_type:
                assert_alike(mine, other)
            else:
                assert mine == other, field.name

    theirs = train(user_defined_symbols=["<new>"], **options)
    ours = Model.FromString(theirs.SerializeToString())
    assert_alike(ours, theirs)
    assert type(theirs).FromString(ours.SerializeToString()) == theirs


def test_the_librarys_schema_is_not_needed(tmp_path):
    """The protobuf module of sentencepiece 0.2.3 needs at least protobuf 7.36.1."""
    path = write(tmp_path / "tokenizer.model", train(vocab_size=300).SerializeToString())
    code = """if True:
        import sys
        sys.modules["sentencepiece.sentencepiece_model_pb2"] = None
        from hf_trie_tokenizer import convert
        from hf_trie_tokenizer.compare.rivals import train_unigram
        unigram = train_unigram(["the cat sat on the mat"], 300)
        is_lossless = unigram.decode(unigram.encode("a ▁ b")) == "a ▁ b"
        print(convert(sys.argv[1]).report.format, is_lossless)"""
    assert run_python(code, path) == "SentencePiece Unigram True"


@pytest.fixture(scope="module", params=MODELS)
def real(request):
    path = hub_file(request.param, MODELS[request.param])
    return request.param, convert_silently(path), sentencepiece.SentencePieceProcessor(path)


@pytest.fixture(scope="module", params=["unigram", "bpe"])
def algorithm(request):
    return request.param


@pytest.mark.slow
def test_real_models_normalize_documents_alike(real, corpus_for_slow_peers):
    assert_normalized_alike(*real[1:], corpus_for_slow_peers)


@pytest.mark.slow
def test_real_models_normalize_every_code_point_alike(real):
    texts = [glue.join(some) for some in chunks(CHARACTERS, 512) for glue in ("a", " ")]
    assert_normalized_alike(*real[1:], texts + AWKWARD)


@pytest.mark.slow
def test_tokenizer_json_has_the_models_normalizer(real):
    name, tokenizer, _ = real
    assert from_hub(name).config.normalization == tokenizer.config.normalization


def test_trained_models_normalize_documents_alike(algorithm, corpus, tmp_path):
    model = train(model_type=algorithm, byte_fallback=True)
    tokenizer, processor = both(model, tmp_path)
    assert_normalized_alike(tokenizer, processor, corpus[::10])
    rows = tokenizer.tokenize_batch(corpus[::50]).tolist()
    assert processor.decode(rows) == processor.decode(processor.encode(corpus[::50]))


@pytest.mark.parametrize("rule", ["nmt_nfkc", "nmt_nfkc_cf", "nfkc", "identity"])
@pytest.mark.parametrize("collapses", [True, False])
@pytest.mark.parametrize("prefix", [True, False])
def test_whitespace_rules(rule, collapses, prefix, tmp_path):
    model = train(
        normalization_rule_name=rule, remove_extra_whitespaces=collapses, add_dummy_prefix=prefix
    )
    pick = random.Random(0).choices
    alphabet = "aAﬁe\u0301    \t\n\xa0\u3000\u200b\x01¨ｶﾞ\ufdfa"
    texts = ["".join(pick(alphabet, k=length)) + "a" for length in range(12) for _ in range(40)]
    assert_normalized_alike(*both(model, tmp_path), texts + [text[::-1] for text in texts])


def test_byte_fallback_models(algorithm, tmp_path):
    tokenizer, processor = both(train(model_type=algorithm, byte_fallback=True, **LLAMA), tmp_path)
    assert len(tokenizer) == len(processor)
    assert (tokenizer.config.fallback, tokenizer.report.losses) == ("bytes", ())
    assert tokenizer.report.format.lower() == f"sentencepiece {algorithm}"
    first = processor.piece_to_id("a")
    for id_ in range(3, len(processor)):
        assert tokenizer.detokenize([first, id_]) == processor.decode([first, id_])
    for text in AWKWARD + PROBES:
        assert tokenizer.detokenize(tokenizer.tokenize(text)) == text
    assert tokenizer.tokenize("🥝") == processor.encode("🥝")


def test_bytes_go_by_type_and_yield_to_ordinary_pieces(algorithm, tmp_path):
    model = train(model_type=algorithm, byte_fallback=True, add_dummy_prefix=False)
    pieces = [Piece.FromString(piece.SerializeToString()) for piece in model.pieces]
    del model.pieces[3:]
    model.pieces.extend([*pieces[259:], Piece(piece="<0xZZ>", score=-9), *pieces[3:259]])
    tokenizer, processor = both(model, tmp_path)
    ordinary, byte = processor.piece_to_id("a"), processor.piece_to_id("<0x61>")
    assert ordinary < byte
    assert tokenizer.tokenize("a") == [ordinary]
    assert tokenizer.detokenize([ordinary, byte]) == "aa"
    assert tokenizer.tokenize("<0xZZ>") == [processor.piece_to_id("<0xZZ>")]


def test_control_user_defined_and_unused_pieces(algorithm, tmp_path):
    model = train(
        model_type=algorithm, control_symbols=["<ctl>"], user_defined_symbols=["<user>"], pad_id=3
    )
    unused = next(id_ for id_, piece in enumerate(model.pieces) if piece.piece == "▁the")
    model.pieces[unused].type = Piece.UNUSED
    tokenizer, processor = both(model, tmp_path)
    control, user = map(processor.piece_to_id, ["<ctl>", "<user>"])
    assert control not in tokenizer.tokenize("a<ctl>")
    assert control in tokenizer.tokenize("a<ctl>", allow_special=True)
    assert tokenizer.tokenize("a<user>a") == processor.encode("a<user>a")
    assert user in tokenizer.tokenize("<user>")
    assert unused not in tokenizer.tokenize("the the")
    assert tokenizer.detokenize([unused]) == "the"
    config = tokenizer.config
    assert (config.bos, config.eos, config.pad, config.unk) == ("<s>", "</s>", "<pad>", "<unk>")
    assert tokenizer.tokenize("🥝")[-1] == processor.unk_id()


def test_what_cannot_be_honoured_is_named(tmp_path):
    tokenizer, _ = both(train(treat_whitespace_as_suffix=True), tmp_path)
    assert "the space added at the end of a text" in tokenizer.report.not_honoured
    assert "the Unigram algorithm" in tokenizer.report.not_honoured


def test_a_normalizer_that_needs_its_denormalizer_is_refused(tmp_path):
    # The first rule turns P into ^p, and the second turns it back.
    model = train(
        normalization_rule_tsv=str(write(tmp_path / "to.tsv", "50\t5E 70\n")),
        denormalization_rule_tsv=str(write(tmp_path / "back.tsv", "5E 70\t50\n")),
    )
    with pytest.raises(ValueError, match=r"denormalizer.*--lossless"):
        both(model, tmp_path)
    tokenizer, _ = both(model, tmp_path, lossless=True)
    assert tokenizer.detokenize(tokenizer.tokenize("Plum")) == "Plum"


def test_lossless(algorithm, tmp_path):
    tokenizer, processor = both(train(model_type=algorithm), tmp_path, lossless=True)
    assert tokenizer.report.appended == range(len(processor), len(tokenizer))
    assert [tokenizer.detokenize(tokenizer.tokenize(text)) for text in AWKWARD] == AWKWARD


def test_a_llama_folder_starts_texts_with_bos(tmp_path):
    both(train(model_type="bpe", byte_fallback=True, **LLAMA), tmp_path)
    write(tmp_path / "tokenizer_config.json", {"tokenizer_class": "LlamaTokenizer"})
    tokenizer = convert_silently(tmp_path)
    assert TrieTokenizer.from_core(tokenizer)("a")["input_ids"] == [1, *tokenizer.tokenize("a")]


def test_more_sentinels_than_there_are_ids_are_refused_before_any_is_made(tmp_path):
    write(tmp_path / "spiece.model", train().SerializeToString())
    options = {"tokenizer_class": "T5Tokenizer", "extra_ids": 10**9}
    with pytest.raises(ValueError, match=r"tokenizer_config\.json.*extra_ids"):
        convert_silently(write(tmp_path / "tokenizer_config.json", options).parent)


def test_a_model_cut_anywhere_is_refused(tmp_path):
    data = train(**LLAMA).SerializeToString()
    for size in [*range(1, 40), *range(40, len(data), 97), *range(len(data) - 80, len(data))]:
        with pytest.raises(ValueError, match=r"cut\.model is .*download it again"):
            convert_silently(write(tmp_path / "cut.model", data[:size]))


def listing(model):
    return "".join(f"{piece.piece}\t{piece.score:g}\n" for piece in model.pieces)


@pytest.mark.parametrize("has_bytes", [True, False])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_vocab_listing_has_the_models_ids(has_bytes, line_end, tmp_path):
    model = train(byte_fallback=has_bytes, **LLAMA)
    model.pieces.extend(Piece(piece=text, score=-9) for text in ["x\ty", "y\r", "\x85\u2028", "zq"])
    whole, _ = both(model, tmp_path)
    listed = convert_silently(write(tmp_path / "m.vocab", listing(model).replace("\n", line_end)))
    assert listed.fingerprint == whole.fingerprint
    assert "only the .model file holds" in listed.report.not_honoured[-1]


@pytest.mark.parametrize("piece", ["\n", "a\nb", "a\n", "\n\n", "\r\n"])
def test_a_vocab_listing_with_a_line_break_points_to_the_model(piece, tmp_path):
    path = write(tmp_path / "m.vocab", f"<unk>\t0\n▁a\t-1\n{piece}\t-2\n▁b\t-3\n")
    with pytest.raises(ValueError, match=r"m\.vocab, line 3: .*convert the \.model file"):
        convert_silently(path)
