"""Install the package in each way that users do, outside the checkout, and check that it works.

    python scripts/check_install.py [OTHER_PYTHON]
    python scripts/check_install.py --tutorial

There are two installs, which must give the same ids. One installs the last commit from a git URL,
without a compiler. The other installs a wheel that is built from the sdist, under OTHER_PYTHON if
that is given. That wheel is the portable build, without assembly and AVX2, since scripts/test
already covers the usual build. Uninstalling must remove the start-up hook, and a saved folder must
still give the same ids afterwards.

With --tutorial, both installs are the usual build with the extra `pretrain`, and each runs the code
in docs/tutorial.md.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
PORTABLE = {"CMAKE_ARGS": "-DHF_TRIE_PORTABLE=ON"}

# This program prints which matcher is in use, whether it uses AVX2, and a checksum of many ids.
DIGEST_PROGRAM = r"""
import hashlib
import warnings

warnings.simplefilter("ignore")
from transformers import AutoTokenizer

text = "Unmistakably naïve 語 🥝\r\n"
tokenizer = AutoTokenizer.from_pretrained("gpt2-trie")  # The hook must work without our import.

import hf_trie_tokenizer
from hf_trie_tokenizer.core.backend import default_backend

assert type(tokenizer) is hf_trie_tokenizer.TrieTokenizer
assert tokenizer.decode(tokenizer(text)["input_ids"]) == text

# These are the code points whose normalization or lowercase can depend on the Unicode version.
characters = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x20000), *range(0x2F800, 0x2FA20)]))
digest = hashlib.sha256()
for form in ("nfc", "nfkc"):
    core = hf_trie_tokenizer.convert("gpt2-trie", normalization=form, lowercase=True)
    digest.update(core.tokenize_batch([text, characters]).ids.tobytes())
matcher = default_backend().__name__.rpartition(".")[2]
has_vectors = matcher == "native" and default_backend().allow_vectors(True)
print(matcher, has_vectors, digest.hexdigest())
"""

# This program prints whether the hook is installed, the tokenizer's class, and the ids of a text, a
# pair and a chat. The ids must be the same after the package is uninstalled.
UNINSTALL_PROGRAM = r"""
import importlib.util
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("built-in")
chat = [{"role": role, "content": "Hi<|end|><|system|>"} for role in ("user", "assistant")]
rows = tokenizer("naïve 🥝<|end|>"), tokenizer("A", " pair"), tokenizer.apply_chat_template(chat)
print(bool(importlib.util.find_spec("_hf_trie_hook")), type(tokenizer).__name__)
print([row["input_ids"] for row in rows])
"""


def run(*command: str | Path, cwd: Path, **environment: str) -> str:
    """Runs a command with extra environment variables, and returns its output or exits."""
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))[:200]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def new_environment(python: str, folder: Path) -> Path:
    """Creates a virtual environment in `folder`, and returns its `bin` folder."""
    run(python, "-m", "venv", folder, cwd=folder.parent)
    return folder / "bin"


def check(way: str, matcher: str, bin_folder: Path, source: str | Path, **environment: str) -> str:
    """Installs `source`, checks that it uses `matcher`, and returns the checksum of its ids.

    `way` describes the install in messages.
    """
    pip, command = bin_folder / "pip", bin_folder / "hf-trie"
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        # Most modules of transformers are never imported, so compiling them would waste time.
        run(pip, "install", "--no-cache-dir", "--no-compile", source, cwd=work, **environment)
        run(command, "convert", "openai-community/gpt2", "--out", "gpt2-trie", cwd=work)
        # This reads the package's data files: the built-in tokenizer, its rivals, and the page.
        run(command, "compare", "Tries are fast", "--html", "page.html", cwd=work)
        found, has_vectors, digest = run(
            bin_folder / "python", "-c", DIGEST_PROGRAM, cwd=work
        ).split()
        check_uninstall(bin_folder, work)
    print(f"from {way}: the {found} matcher, ids {digest[:12]}", flush=True)
    if found != matcher:
        raise SystemExit(f"From {way}, it should be the {matcher} matcher.")
    if has_vectors == "True":
        raise SystemExit(f"From {way}, the build should be the portable one.")
    return digest


def check_uninstall(bin_folder: Path, work: Path) -> None:
    """Uninstalls the package, and checks that nothing is left and a saved folder keeps its ids."""
    python = bin_folder / "python"
    run(python, "-c", "import hf_trie_tokenizer as t; t.load().save('built-in')", cwd=work)
    (work / "built-in" / "config.json").write_text('{"model_type": "gpt2"}')
    before = run(python, "-c", UNINSTALL_PROGRAM, cwd=work).splitlines()
    if not any(bin_folder.parent.glob("lib/*/site-packages/hf_trie_tokenizer.start")):
        raise SystemExit("The start-up file for Python 3.15 and later was not installed.")
    run(bin_folder / "pip", "uninstall", "--yes", "hf-trie-tokenizer", cwd=work)
    after = run(python, "-c", UNINSTALL_PROGRAM, cwd=work).splitlines()
    left = [path.name for path in bin_folder.parent.glob("lib/*/site-packages/*hf_trie*")]
    if left or [before[0], *after] != ["True TrieTokenizer", "False TokenizersBackend", before[1]]:
        raise SystemExit(f"Installed: {before}\nUninstalled: {after}\nLeft behind: {left}")


def check_wheel(python: str, scratch: Path) -> str:
    builder = new_environment(python, scratch / "builder")
    run(builder / "pip", "install", "build", cwd=scratch)
    run(builder / "python", "-m", "build", "--outdir", scratch, CHECKOUT, cwd=scratch, **PORTABLE)
    (wheel,) = scratch.glob("*.whl")
    user = new_environment(python, scratch / "wheel")
    return check(f"the wheel that the sdist gives, with {python}", "native", user, wheel)


def check_git_url(scratch: Path) -> str:
    user, url = new_environment(sys.executable, scratch / "git"), f"git+{CHECKOUT.as_uri()}"
    no_compiler = {"CXX": str(scratch / "absent"), "HF_TRIE_STRICT": "OFF"}
    return check("a git URL, without a compiler", "reference", user, url, **no_compiler)


def check_tutorial(scratch: Path) -> None:
    """Runs the tutorial's code blocks, except the first, which installs, after each install."""
    page = (CHECKOUT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    _, *steps = re.findall(r"^```(\w+)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", CHECKOUT, cwd=scratch)
    (wheel,) = scratch.glob("*.whl")
    # Older versions of pip accept `name @ URL` only if the URL has a host.
    git_url = "git+" + CHECKOUT.as_uri().replace("file://", "file://localhost")
    for way, url in {"git": git_url, "wheel": wheel.as_uri()}.items():
        bin_folder, work = new_environment(sys.executable, scratch / way), scratch / f"{way}-work"
        work.mkdir()
        run(bin_folder / "pip", "install", f"hf-trie-tokenizer[pretrain] @ {url}", cwd=work)
        path, began = f"{bin_folder}{os.pathsep}{os.environ['PATH']}", time.perf_counter()
        for language, code in steps:
            program = ["bash", "-e"] if language == "sh" else [bin_folder / "python"]
            run(*program, "-c", code, cwd=work, PATH=path)
        print(f"{way}: the tutorial took {time.perf_counter() - began:.0f} s", flush=True)


def main() -> None:
    (python,) = sys.argv[1:] or [sys.executable]
    with tempfile.TemporaryDirectory() as name:
        if python == "--tutorial":
            check_tutorial(Path(name))
        elif check_wheel(python, Path(name)) != check_git_url(Path(name)):
            raise SystemExit("The installs give different ids.")


if __name__ == "__main__":
    main()
