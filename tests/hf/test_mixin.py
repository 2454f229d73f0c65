"""transformers' own tokenizer tests, from the source distribution of the installed version."""

import importlib
import os
import subprocess
import sys
import tarfile
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import pytest
import transformers
from filelock import FileLock

from hf_trie_tokenizer import TrieTokenizer

from .helpers import small, small_wordpiece

VERSION = transformers.__version__
# Its own name, `tests`, is taken.
PACKAGE = "transformers_tests_" + VERSION.replace(".", "_")
MODULES = ("tokenization_common", "tokenizers_backend_mixin", "sentencepiece_backend_mixin")

pytestmark = pytest.mark.filterwarnings("ignore:TrieTokenizer does not know.*src_lang")


def download(package):
    """The folder appears in one step, so an interrupted run leaves no half of it."""
    with tempfile.TemporaryDirectory(dir=package.parent) as work:
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", "transformers"]
        done = subprocess.run(
            [*pip, "--dest", work, f"transformers=={VERSION}"], capture_output=True, text=True
        )
        if done.returncode:
            problem = f"the source of transformers cannot be downloaded: {done.stderr[-300:]}"
            if os.environ.get("CI"):
                pytest.fail(problem)
            pytest.skip(problem, allow_module_level=True)
        # `get_tests_dir` looks for a folder whose name ends in "tests".
        tests = Path(work, "package", "tests")
        (tests / "fixtures").mkdir(parents=True)
        (tests / "fixtures" / "sample_text.txt").write_text("The cat sat on the mat.\n")
        with tarfile.open(next(Path(work).glob("*.tar.gz"))) as archive:
            for name in MODULES:
                member = archive.extractfile(f"transformers-{VERSION}/tests/test_{name}.py")
                (tests / f"test_{name}.py").write_bytes(member.read())
        tests.parent.rename(package)


def import_tests():
    cache = Path(__file__).parents[2] / ".pytest_cache" / "downloads"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "lock"):
        if not (cache / PACKAGE).exists():
            download(cache / PACKAGE)
    sys.path.append(str(cache))
    with mock.patch.dict(os.environ, RUN_SLOW="1"):
        return importlib.import_module(f"{PACKAGE}.tests.test_tokenization_common")


common = import_tests()


class Checks(common.TokenizerTesterMixin):
    tokenizer_class = TrieTokenizer

    @classmethod
    def setUpClass(cls):
        folder = cls.enterClassContext(tempfile.TemporaryDirectory())
        cls.make_tokenizer().save_pretrained(folder)
        cls.from_pretrained_id = folder
        super().setUpClass()

        # The expected values come from the stock class, on the export.
        stock = transformers.TokenizersBackend.from_pretrained(folder)
        ids = stock.encode(cls.integration_test_input_string, add_special_tokens=False)
        cls.integration_expected_token_ids = ids
        cls.integration_expected_tokens = cls.get_tokenizer().convert_ids_to_tokens(ids)
        cls.integration_expected_decoded_text = stock.decode(ids)

    # These expect windows from instances of the stock class, and a flat overflow from all others.
    @mock.patch.object(common, "TokenizersBackend", TrieTokenizer)
    def test_maximum_encoding_length_single_input(self):
        super().test_maximum_encoding_length_single_input()

    @mock.patch.object(common, "TokenizersBackend", TrieTokenizer)
    def test_maximum_encoding_length_pair_input(self):
        super().test_maximum_encoding_length_pair_input()

    @unittest.skip("it is written for processors: it reads `tokenizer.tokenizer`")
    def test_chat_template_save_loading(self):
        super().test_chat_template_save_loading()

    @unittest.skip("it builds the class from a vocab and merges, and ours is built from a core")
    def test_integration_from_extractor(self):
        super().test_integration_from_extractor()


class TestDefault(Checks, unittest.TestCase):
    @staticmethod
    def make_tokenizer():
        words = ["This", " is", " a", " test", "Hello", " the", "ing", "er", " th", "low", " and"]
        return small([*words, *(f" {letter}" for letter in "bcdefghijklmnopqrstuvwxyz")])


class TestWordPiece(Checks, unittest.TestCase):
    make_tokenizer = staticmethod(small_wordpiece)
