import base64

from hypothesis import event, given, settings
from hypothesis import strategies as st

from hf_trie_tokenizer import convert
from hf_trie_tokenizer.converters.readers import FORMATS
from hf_trie_tokenizer.converters.tiktoken_ranks import LINE
from hf_trie_tokenizer.tokenizer import engine_of

from .checks import TEXTS, check_works, folder_of, unless_refused
from .damage import damaged
from .seeds import model_folders, vocabulary_files

NAMES = ["vocab.txt", "a.vocab", "a.tiktoken", "rwkv.txt", "a.txt", "a.model", "a.json", "a"]


def test_every_seed_converts():
    assert all(map(check_folder, model_folders()))
    assert all(map(check_file, vocabulary_files()))


@settings(max_examples=3 * settings().max_examples)
@given(damaged(model_folders), st.booleans())
def test_a_damaged_model_folder_works_or_is_refused(files, lossless):
    event("accepted", check_folder(files, lossless))


@settings(max_examples=2 * settings().max_examples)
@given(
    damaged(vocabulary_files),
    st.booleans(),
    st.none() | st.sampled_from(NAMES),
    st.sampled_from([None] * 20 + list(FORMATS)),
)
def test_a_damaged_vocabulary_file_works_or_is_refused(files, lossless, rename, format):
    event("accepted", check_file(files, lossless, rename, format))


def check_folder(files, lossless=False):
    with folder_of(files) as folder:
        return converted(folder, folder, lossless=lossless) is not None


def check_file(files, lossless=False, rename=None, format=None):
    ((name, content),) = files.items()
    with folder_of({rename or name: content}) as folder:
        tokenizer = converted(folder / (rename or name), folder, lossless=lossless, format=format)
    if tokenizer and content.isascii() and b"\r" not in content:
        contents = engine_of(tokenizer).definition.vocabulary.contents()
        for id_, piece in plain_pieces(tokenizer.report.format, content, lossless).items():
            assert contents[id_] == piece
    return tokenizer is not None


def converted(source, folder, **options):
    tokenizer = unless_refused(lambda: convert(source, sample=TEXTS[1:], **options), folder)
    if tokenizer is not None:
        assert source.name in str(tokenizer.report)
        assert not (options["lossless"] and tokenizer.report.losses)
        check_works(tokenizer, folder / "saved")
    return tokenizer


def plain_pieces(format, content, lossless):
    """What ids must stand for, where the format makes that simple to say."""
    lines = content.split(b"\n")
    if format == "tiktoken":
        ranks = (line.split() for line in lines if LINE.fullmatch(line.decode()))
        return {int(rank): base64.b64decode(piece) for piece, rank in ranks}
    is_list = format == "list of pieces" or (format == "WordPiece vocab.txt" and not lossless)
    if is_list and b"\t" not in content and not content.lstrip().startswith(b"["):
        if format != "list of pieces":
            # WordPiece drops the spaces after a piece, and those at the end of the file.
            lines = [line.rstrip(b" ") or line for line in content.rstrip(b" \n").split(b"\n")]
        return {id_: line for id_, line in enumerate(lines) if line}
    return {}
