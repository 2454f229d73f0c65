import functools
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import pytest

from hf_trie_tokenizer import Config, build, convert


def use_kernel(path):
    """Makes this process run another build of the kernel, such as one with a sanitizer."""
    name = "hf_trie_tokenizer._kernel.native"
    assert name not in sys.modules, "the installed kernel is loaded already"
    spec = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def make(vocab, **config):
    """`build`, without its warning about appended bytes."""
    with warnings.catch_warnings(action="ignore"):
        return build(vocab, Config(**config))


def convert_silently(source, **options):
    with warnings.catch_warnings(action="ignore"):
        return convert(source, **options)


@functools.cache
def _hub_problem(name):
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(name, "config.json")
    except OSError as error:
        return f"{name} cannot be downloaded: {error}"
    return None


def require_hub(name):
    """Returns the name. Offline, the test is skipped; in CI it fails."""
    if problem := _hub_problem(name):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)
    return name


def run_python(code, *arguments, **environment):
    """What the code prints in a fresh process."""
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def run_command(*arguments):
    """`hf-trie` in this process, where a refusal is the exception itself."""
    from hf_trie_tokenizer import cli

    return cli.app(list(map(str, arguments)), standalone_mode=False)


def installed_apart(requirement, *more):
    """The folder of packages that cannot stand beside ours. Offline it skips; in CI it fails."""
    from filelock import FileLock

    cache = Path(__file__).parents[1] / ".pytest_cache" / "downloads"
    cache.mkdir(parents=True, exist_ok=True)
    folder = cache / re.sub(r"\W+", "-", requirement)
    with FileLock(cache / "lock"), tempfile.TemporaryDirectory(dir=cache) as work:
        if not folder.exists():
            pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", f"{work}/new"]
            environment = os.environ | {"PIP_CONSTRAINT": ""}
            done = subprocess.run(
                [*pip, requirement, *more], capture_output=True, text=True, env=environment
            )
            if done.returncode:
                problem = f"{requirement} cannot be downloaded: {done.stderr[-300:]}"
                (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)
            Path(work, "new").rename(folder)
    return folder
