"""Uploading a saved folder, so that no older file stays in the repository to be read instead."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete
from huggingface_hub.errors import HfHubHTTPError, RevisionNotFoundError
from transformers.utils import hub

from ..formats.folder_writing import outdated_files

_COMMIT_OPTIONS = ("commit_message", "commit_description", "create_pr", "revision")


def create_and_upload(
    folder: Path, files: list[Path], prefix: str, options: dict[str, Any]
) -> None:
    """For `save_pretrained`, whose other keywords are options of the repository."""
    commit = {name: options.pop(name) for name in _COMMIT_OPTIONS if name in options}
    name = options.pop("repo_id", None) or folder.absolute().name
    options.setdefault("exist_ok", True)
    repo_id = hub.hf_api().create_repo(name, **options).repo_id
    upload(folder, files, repo_id, prefix, token=options.get("token"), **commit)


def upload(
    folder: Path,
    files: Iterable[Path],
    repo_id: str,
    prefix: str = "",
    *,
    commit_message: str | None = None,
    commit_description: str | None = None,
    token: bool | str | None = None,
    create_pr: bool = False,
    revision: str | None = None,
) -> CommitInfo:
    """One commit, which adds `files` and deletes what they outdate."""
    api = hub.hf_api()
    if revision and not revision.startswith("refs/pr"):
        try:
            api.create_branch(repo_id=repo_id, branch=revision, token=token, exist_ok=True)
        except HfHubHTTPError as error:
            # Those who may only propose changes cannot make a branch, and need none.
            if not (create_pr and error.response.status_code == 403):
                raise
    try:
        present = api.list_repo_files(repo_id, revision=revision, token=token)
    except RevisionNotFoundError:  # A repository without a commit.
        present = []
    added = {path.relative_to(folder).as_posix(): path for path in files}
    return api.create_commit(
        repo_id=repo_id,
        operations=[
            *(CommitOperationAdd(name, str(path)) for name, path in added.items()),
            *map(CommitOperationDelete, outdated_files(present, added, prefix)),
        ],
        commit_message=commit_message or "Upload tokenizer",
        commit_description=commit_description,
        token=token,
        create_pr=create_pr,
        revision=revision,
    )
