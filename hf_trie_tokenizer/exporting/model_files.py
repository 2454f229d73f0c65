"""Lists the files that a model needs from its folder. An export copies no other file."""

import ast
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..formats.cards import read_unedited_card
from ..formats.schema import CONFIG_FILE
from ..support.errors import FileError, blame_file
from ..support.files import parse_json, read_limited
from .weights import MODEL_CONFIG, Shapes, find_weights

PROCESSOR_FILES = (
    *("processor_config.json", "preprocessor_config.json", "video_preprocessor_config.json"),
    *("audio_tokenizer_config.json", "chat_template.json"),
)
ADAPTER_CONFIG = "adapter_config.json"
_MODULES_FILE, _ROUTER_CONFIG = "modules.json", "router_config.json"
_CONFIG_FILES = (
    *(MODEL_CONFIG, "generation_config.json", ADAPTER_CONFIG, *PROCESSOR_FILES),
    *("quantize_config.json", "quantization_config.json", "quant_config.json"),
    "hf_quant_config.json",
    # The remaining files belong to sentence-transformers and its modules.
    *(_MODULES_FILE, _ROUTER_CONFIG, "config_sentence_transformers.json"),
    *("cnn_config.json", "lstm_config.json", "idf.json"),
)
# sentence-transformers also reads this file under older names, such as sentence_xlnet_config.json.
_SENTENCE_CONFIGS = "sentence_*_config.json"
_MODEL_CARD = "README.md"
# Only these names may accompany a word such as LICENSE in the name of a file that is copied,
# because a file like LICENSE_KEY can hold a secret.
_LICENCE_NAMES = (
    *("APACHE", "MIT", "BSD", "ISC", "MPL", "[AL]?GPL", "LESSER", "LIB", "CC0"),
    *("CC[-_]BY([-_](NC|SA|ND))*", "(OPEN)?RAIL(-M)?", "LLAMA", "GEMMA", "QWEN", "DEEPSEEK"),
    *("MODEL", "WEIGHTS", "THIRD[-_]PARTY"),
)
_LICENCE_NAME = rf"(?i:({'|'.join(_LICENCE_NAMES)})([-_]?v?\d(\.\d)?)?(-CLAUSE)?)"
_LICENCE_FILE = re.compile(
    rf"({_LICENCE_NAME}[-_])?(LICEN[CS]ES?|NOTICES?|COPYING|USE_POLICY)"
    rf"([-_.]{_LICENCE_NAME}|-CODE)?(\.(md|txt|rst|pdf))?"
    r"|(?i:licen[cs]e|notice)(\.(md|txt))?"
)
_ONNX_FILE = re.compile(r".*\.onnx([._]data(_\d+)?)?")
_GENERATION_CODE = "custom_generate/generate.py"


@dataclass
class ModelFiles:
    """Holds the files that an export copies from a model's folder.

    Attributes:
        paths: Every file to copy.
        weights: The weight files among them, each with the shapes of its tensors.
    """

    paths: set[Path] = field(default_factory=set)
    weights: dict[Path, Shapes] = field(default_factory=dict)


def model_files(source: Path) -> ModelFiles:
    """Returns the files that the model in the folder `source` needs. None of its code is run.

    Raises:
        FileError: If a weight file or a config is damaged, or if a file names another that the
            folder lacks.
    """
    found = ModelFiles()
    _add_model(source, source, found)
    for folder in adapter_folders(source):
        _add_model(folder, source, found)
    for path in [*source.iterdir(), *source.glob("onnx/*")]:
        if path.is_file() and (
            _ONNX_FILE.fullmatch(path.name) or _LICENCE_FILE.fullmatch(path.name)
        ):
            found.paths.add(path)
    # A model card that this package generated is left out, because it tells its reader to install
    # the package, which the export does not need.
    if (card := source / _MODEL_CARD).is_file() and not read_unedited_card(card):
        found.paths.add(card)
    if (code := source / _GENERATION_CODE).is_file():
        _add_code(code, source, found)
    return found


def adapter_folders(source: Path) -> Iterator[Path]:
    """Yields the subfolders in which PEFT has saved a model's adapters other than the default one.

    Hidden folders, checkpoints and folders with a tokenizer of their own are no part of the model.
    """
    for path in sorted(source.iterdir()):
        if path.name.startswith(".") or "checkpoint" in path.name.lower():
            continue
        # Unlike `Path.is_file`, this does not raise for an unreadable folder such as `lost+found`.
        if os.access(path / ADAPTER_CONFIG, os.F_OK) and not (path / CONFIG_FILE).exists():
            yield path


def left_out(folder: Path, copied: Collection[Path]) -> Iterator[Path]:
    """Yields each path in `folder` that is not in `copied`.

    A subfolder from which nothing was copied is yielded once, in place of its files.
    """
    parents_of_copied = {parent for path in copied for parent in path.parents}
    for path in sorted(folder.iterdir()):
        if path in parents_of_copied:
            yield from left_out(path, copied)
        elif path not in copied:
            yield path


def _add_model(folder: Path, source: Path, found: ModelFiles) -> None:
    """Adds the weights and configs in `folder` to `found`, and the code and modules they name.

    The folder holds a model, an adapter or a sentence-transformers module, and lies within
    `source`.
    """
    weights = find_weights(folder)
    found.weights |= weights
    found.paths.update(weights)
    for path in [*(folder / name for name in _CONFIG_FILES), *folder.glob(_SENTENCE_CONFIGS)]:
        if not path.is_file():
            continue
        found.paths.add(path)
        settings = parse_json(read_limited(path), path)
        with blame_file(path, "is not as its library writes it: {}. Save the model again."):
            if path.name in (_MODULES_FILE, _ROUTER_CONFIG):
                _add_modules(path, settings, source, found)
            elif path.name in (MODEL_CONFIG, *PROCESSOR_FILES):
                for reference in _class_references(settings):
                    _add_code(
                        _resolve_reference(path, _module_file(reference), source), source, found
                    )


def _add_modules(path: Path, settings: Any, source: Path, found: ModelFiles) -> None:
    """Adds the sentence-transformers modules that modules.json or a router's config lists."""
    if path.name == _ROUTER_CONFIG:
        types = settings["types"]
    else:
        types = {module["path"]: module["type"] for module in settings}
    for name, reference in types.items():
        # A module class that has no Python file in the folder comes from an installed library.
        if (source / _module_file(reference)).is_file():
            _add_code(
                _resolve_reference(source / _MODULES_FILE, _module_file(reference), source),
                source,
                found,
            )
        # A module without settings, such as Normalize, may have no folder.
        if not (path.parent / name).is_dir():
            continue
        if (folder := _resolve_reference(path, name, source)) == path.parent:
            continue
        if (folder / CONFIG_FILE).exists():
            raise FileError(folder, "is a module with a tokenizer of its own: export it by itself")
        _add_model(folder, source, found)


def _class_references(settings: Any) -> Iterator[str]:
    """Yields each `module.Class` that a config, or one nested in it, names in the folder's code.

    The tokenizer's class is skipped, because the export replaces the tokenizer.
    """
    if not isinstance(settings, dict):
        return
    classes = settings.get("auto_map") or {}
    named = [value for kind, value in classes.items() if kind != "AutoTokenizer"]
    named += [pipeline["impl"] for pipeline in (settings.get("custom_pipelines") or {}).values()]
    for value in named:
        references = value if isinstance(value, list) else [value]
        # `repository--module.Class` is code in another repository.
        yield from (each for each in references if each and "--" not in each)
    for value in settings.values():
        yield from _class_references(value)


def _module_file(reference: str) -> str:
    """Returns the name of the Python file for a reference of the form `module.Class`."""
    return f"{reference.rpartition('.')[0]}.py"


def _resolve_reference(named_by: Path, name: str, source: Path) -> Path:
    """Returns the path that the file `named_by` calls `name`, which must exist within `source`.

    Symbolic links are not resolved, because each file in Hugging Face's cache is a link to a place
    outside its folder.
    """
    relative = Path(os.path.relpath(named_by.parent / name, source))
    if os.pardir in relative.parts or not (source / relative).exists():
        raise FileError(named_by, f"names {name}, which is not in {source}: put it there")
    return source / relative


def _add_code(path: Path, source: Path, found: ModelFiles) -> None:
    """Adds a Python file, and each file that it reaches through relative imports. None is run."""
    if path in found.paths:
        return
    found.paths.add(path)
    try:
        tree = ast.parse(read_limited(path))
    except SyntaxError as error:
        raise FileError(path, f"is not valid Python ({error.msg})", error.lineno) from None
    for node in ast.walk(tree):
        if not isinstance(node, ast.ImportFrom) or not node.level:
            continue
        package = [os.pardir] * (node.level - 1)
        module = node.module.split(".") if node.module else []
        # Each step of the module's name may be a package, and each imported name may be a module.
        reached = [module[:end] for end in range(len(module) + 1)]
        reached += [[*module, alias.name] for alias in node.names]
        for steps in reached:
            stem = "/".join([os.curdir, *package, *steps])
            for name in (f"{stem}.py", f"{stem}/__init__.py"):
                if (path.parent / name).is_file():
                    _add_code(_resolve_reference(path, name, source), source, found)
