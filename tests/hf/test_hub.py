"""Tests pushing against a mock of the Hub's client, and compares it with the stock class."""

from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import transformers
from huggingface_hub import CommitOperationAdd, HfApi, ModelCard

from hf_trie_tokenizer import TrieTokenizer

from .helpers import files_of, small


@pytest.fixture
def hub(monkeypatch):
    # The autospec rejects any call that does not fit the real client's signatures.
    api = mock.create_autospec(HfApi, instance=True)
    api.files = {}

    def create_commit(repo_id, operations, **options):
        for each in operations:
            if isinstance(each, CommitOperationAdd):
                api.files[each.path_in_repo] = Path(each.path_or_fileobj).read_bytes()
            else:
                del api.files[each.path_in_repo]

    api.create_commit.side_effect = create_commit
    api.list_repo_files.side_effect = lambda *_, **__: list(api.files)
    api.create_repo.side_effect = lambda name, **_: SimpleNamespace(repo_id=f"team/{name}")
    monkeypatch.setattr(transformers.utils.hub, "_hf_api", api)
    monkeypatch.setattr(ModelCard, "load", lambda *_, **__: ModelCard("A card"))
    return api


def by_push(tokenizer, folder):
    tokenizer.push_to_hub("repo")


def by_save(tokenizer, folder):
    tokenizer.save_pretrained(folder, push_to_hub=True, repo_id="repo")


@pytest.mark.parametrize("push", [by_push, by_save])
def test_outdated_files_go_in_the_same_commit(hub, push, tmp_path):
    push(small(options={"chat_template": {"default": "a", "rag": "b"}}), tmp_path / "old")
    assert {"tokenizer.json", "additional_chat_templates/rag.jinja"} < hub.files.keys()
    hub.files |= dict.fromkeys(["tokenizer.model", "model.safetensors", "onnx/tokenizer.json"], b"")
    push(small(lowercase=True), tmp_path / "new")
    assert hub.create_commit.call_count == 2
    assert hub.files.keys() - {"README.md"} == {
        *("trie_vocab.json", "tokenizer_config.json", "tokenization_trie.py"),
        *("model.safetensors", "onnx/tokenizer.json"),
    }


def test_a_prefix_and_the_repositorys_options_work_as_in_the_stock_class(hub, tmp_path):
    small().save_pretrained(tmp_path / "first")
    options = {"private": True, "resource_group_id": "g", "token": "t", "commit_message": "Hi"}
    calls = []
    for kind in (transformers.TokenizersBackend, TrieTokenizer):
        hub.files = {"tokenizer.json": b"another's"}
        (folder := tmp_path / kind.__name__ / "repo").mkdir(parents=True)
        (folder / "notes.txt").write_text("not to be pushed")
        tokenizer = kind.from_pretrained(tmp_path / "first")
        tokenizer.save_pretrained(folder, filename_prefix="p", push_to_hub=True, **options)
        (folder / "notes.txt").unlink()
        assert hub.files.pop("tokenizer.json") == b"another's"
        assert hub.files == {str(path): data for path, data in files_of(folder).items()}
        assert "p-tokenizer.json" in hub.files
        calls.append((hub.create_repo.call_args, hub.create_commit.call_args.kwargs))
        del calls[-1][1]["operations"]
    assert calls[0] == calls[1]


def test_a_push_to_a_branch_looks_at_that_branch(hub):
    small().push_to_hub("repo", revision="next", create_pr=True, token="t")
    assert hub.create_branch.call_args.kwargs["branch"] == "next"
    assert hub.list_repo_files.call_args.kwargs == {"revision": "next", "token": "t"}
    assert hub.create_commit.call_args.kwargs["create_pr"]
