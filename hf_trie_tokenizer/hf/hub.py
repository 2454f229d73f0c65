"""Uploads a saved tokenizer to the Hub, and deletes older files that could be loaded instead."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete
from huggingface_hub.errors import HfHubHTTPError, RevisionNotFoundError
from transformers.utils import hub

from ..formats.folder_writing import hub_files_to_delete

_COMMIT_OPTIONS = ("commit_message", "commit_description", "create_pr", "revision")


def create_and_upload(
    folder: Path, files: list[Path], prefix: str, options: dict[str, Any]
) -> None:
    """Creates the repository if necessary and uploads `files`, for `save_pretrained`.

    `options` holds the extra keywords of that method. Those that do not describe the commit are
    passed to `create_repo`.
    """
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
    """Makes one commit that adds `files` and deletes the tokenizer files that they supersede.

    `prefix` is the start of the saved files' names, from `filename_prefix`.
    """
    api = hub.hf_api()
    if revision and not revision.startswith("refs/pr"):
        try:
            api.create_branch(repo_id=repo_id, branch=revision, token=token, exist_ok=True)
        except HfHubHTTPError as error:
            # A user who may only open pull requests cannot create a branch, and does not need to.
            if not (create_pr and error.response.status_code == 403):
                raise
    try:
        present = api.list_repo_files(repo_id, revision=revision, token=token)
    except RevisionNotFoundError:  # The repository has no commit yet.
        present = []
    added = {path.relative_to(folder).as_posix(): path for path in files}
    return api.create_commit(
        repo_id=repo_id,
        operations=[
            *(CommitOperationAdd(name, str(path)) for name, path in added.items()),
            *map(CommitOperationDelete, hub_files_to_delete(present, added, prefix)),
        ],
        commit_message=commit_message or "Upload tokenizer",
        commit_description=commit_description,
        token=token,
        create_pr=create_pr,
        revision=revision,
    )
