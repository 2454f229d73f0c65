"""Runs transformers' own tokenizer tests, from the source distribution of the installed version.

Those tests are not in the wheel, so they have to be downloaded. To keep collection offline, the
download happens inside a test, which then runs the whole suite with unittest.
"""

import importlib
import io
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
# The downloaded package is called `tests`, like ours, so it is imported under another name.
PACKAGE = "transformers_tests_" + VERSION.replace(".", "_")
MODULES = ("tokenization_common", "tokenizers_backend_mixin", "sentencepiece_backend_mixin")

pytestmark = pytest.mark.filterwarnings("ignore:TrieTokenizer does not know.*src_lang")


def download(package):
    """Downloads the tests into the folder `package`.

    The folder is renamed into place at the end, so an interrupted run leaves no partial copy.
    """
    with tempfile.TemporaryDirectory(dir=package.parent) as work:
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", "transformers"]
        done = subprocess.run(
            [*pip, "--dest", work, f"transformers=={VERSION}"], capture_output=True, text=True
        )
        if done.returncode:
            problem = f"the source of transformers cannot be downloaded: {done.stderr[-300:]}"
            if os.environ.get("CI"):
                pytest.fail(problem)
            pytest.skip(problem)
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
    """Returns transformers' module `test_tokenization_common`, and downloads it if necessary."""
    cache = Path(__file__).parents[2] / ".pytest_cache" / "downloads"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "lock"):
        if not (cache / PACKAGE).exists():
            download(cache / PACKAGE)
    sys.path.append(str(cache))
    with mock.patch.dict(os.environ, RUN_SLOW="1"):
        return importlib.import_module(f"{PACKAGE}.tests.test_tokenization_common")


def make_test_case(common, make_tokenizer):
    """Returns a `unittest.TestCase` that runs the mixin in the module `common` on a tokenizer."""

    class Checks(common.TokenizerTesterMixin, unittest.TestCase):
        tokenizer_class = TrieTokenizer

        @classmethod
        def setUpClass(cls):
            folder = cls.enterClassContext(tempfile.TemporaryDirectory())
            make_tokenizer().save_pretrained(folder)
            cls.from_pretrained_id = folder
            super().setUpClass()

            # The expected values come from the stock class, which reads the saved tokenizer.json.
            stock = transformers.TokenizersBackend.from_pretrained(folder)
            ids = stock.encode(cls.integration_test_input_string, add_special_tokens=False)
            cls.integration_expected_token_ids = ids
            cls.integration_expected_tokens = cls.get_tokenizer().convert_ids_to_tokens(ids)
            cls.integration_expected_decoded_text = stock.decode(ids)

        # The next two tests expect overflow as windows only from instances of the stock class, and
        # as one flat list from all others. We return windows, so pose as that class.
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

    return Checks


def small_default():
    words = ["This", " is", " a", " test", "Hello", " the", "ing", "er", " th", "low", " and"]
    return small([*words, *(f" {letter}" for letter in "bcdefghijklmnopqrstuvwxyz")])


@pytest.mark.slow
@pytest.mark.parametrize("make_tokenizer", [small_default, small_wordpiece])
def test_the_tokenizer_tests_of_transformers_pass(make_tokenizer):
    case = make_test_case(import_tests(), make_tokenizer)
    suite = unittest.defaultTestLoader.loadTestsFromTestCase(case)
    report = io.StringIO()
    result = unittest.TextTestRunner(report).run(suite)
    assert result.wasSuccessful(), report.getvalue()
    # A change in transformers could otherwise skip every test without anyone noticing.
    assert result.testsRun - len(result.skipped) >= 40, result.skipped
