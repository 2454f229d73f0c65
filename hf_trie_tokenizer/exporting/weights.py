"""Finds a model's weight files, and checks that they open. No tensor's data is read."""

import importlib.util
import re
import zipfile
from pathlib import Path

from ..support.errors import FileError, blame_file
from ..support.files import parse_json, read_limited, refuse_lfs_pointer

# This maps the name of each tensor in a file to the tensor's shape.
Shapes = dict[str, tuple[int, ...]]

MODEL_CONFIG = "config.json"
# These patterns match the file names that transformers and PEFT load, with any variant such as
# `.fp16`: a single file of weights, an index of shards, and a shard.
_SINGLE_FILE = re.compile(
    r"(adapter_)?model(\.\w+)?\.safetensors|(adapter|pytorch)_model(\.\w+)?\.bin",
)
_INDEX = re.compile(r"(model\.safetensors|pytorch_model\.bin)\.index(\.\w+)?\.json")
_SHARD = re.compile(r"(pytorch_)?model.*-\d+-of-\d+\.(safetensors|bin)")
# This pattern is wider than those above, since it protects weights that any framework saved.
_ANY_WEIGHT_FILE = re.compile(
    r".*\.(safetensors|onnx|pt|pth|ckpt|h5|msgpack)|.*model.*\.bin"
    r"|.*\.(safetensors|bin)\.index(\.\w+)?\.json"
)
_TOKEN_EMBEDDINGS = re.compile(
    r"(.*\.)?(embed_tokens|embed_in|wte|word_embeddings|tok_embeddings|backbone\.embeddings|shared)"
    r"(\.base_layer)?\.weight"
)
_REPAIR_ADVICE = "Save or download the model again."


def is_weight_file(path: Path) -> bool:
    """Tells by its name whether a file holds weights, or the index of their shards.

    A GGUF file does not count, because it has its own vocabulary.
    """
    return bool(_ANY_WEIGHT_FILE.fullmatch(path.name))


def find_weights(folder: Path) -> dict[Path, Shapes]:
    """Returns the weight files that transformers or PEFT would load from a folder.

    Each file comes with the shapes of its tensors. An index of shards is included, with no shapes.

    Raises:
        FileError: If a file is missing or does not open, or if shards have no index.
    """
    paths = sorted(folder.iterdir())
    loaded = [
        path for path in paths if _SINGLE_FILE.fullmatch(path.name) or _INDEX.fullmatch(path.name)
    ]
    if (named := weights_named_by_config(folder)) and named not in loaded:
        loaded.append(named)
    found: dict[Path, Shapes] = {}
    for path in loaded:
        if path.suffix == ".json":
            found |= {path: {}} | _read_shards(path, folder)
        else:
            found[path] = _read_shapes(path)
    if not found and any(_SHARD.fullmatch(path.name) for path in paths):
        raise FileError(folder, f"has shards of weights, but not their index. {_REPAIR_ADVICE}")
    return found


def weights_named_by_config(folder: Path) -> Path | None:
    """Returns the file that `transformers_weights` names in the model's config, if it is set.

    transformers loads that file of weights, or that index of shards, in place of the usual ones.
    """
    if not (path := folder / MODEL_CONFIG).is_file():
        return None
    config = parse_json(read_limited(path), path)
    if not isinstance(config, dict) or (name := config.get("transformers_weights")) is None:
        return None
    is_safetensors = str(name).endswith((".safetensors", ".safetensors.index.json"))
    if not is_safetensors and name != "adapter_model.bin":
        raise FileError(path, f"names {name!r:.60} as weights, which transformers does not load")
    if not (named := _path_inside(folder, name, path)).is_file():
        raise FileError(named, f"is missing. {_REPAIR_ADVICE}")
    return named


def _path_inside(folder: Path, name: str, named_by: Path) -> Path:
    """Returns `folder / name`, and refuses a name that would lead out of the folder."""
    if Path(name).anchor or ".." in Path(name).parts:
        raise FileError(named_by, f"names {name}, which is no relative path inside {folder}")
    return folder / name


def embedding_rows(weights: dict[Path, Shapes]) -> int | None:
    """Returns the number of rows of the largest table of token embeddings, or None without one.

    The largest is used because a model may have further tables, such as one for audio codes.
    """
    sizes = [
        shape[0]
        for shapes in weights.values()
        for name, shape in shapes.items()
        if len(shape) == 2 and _TOKEN_EMBEDDINGS.fullmatch(name)
    ]
    return max(sizes, default=None)


def shard_of_each_tensor(index: Path, folder: Path) -> dict[str, Path]:
    """Reads an index of shards, whose file names are relative to the model's `folder`.

    Raises:
        FileError: If the file is no such index, or names a file outside the folder.
    """
    with blame_file(index, f"is no index of weights: {{}}. {_REPAIR_ADVICE}"):
        names = parse_json(read_limited(index), index)["weight_map"]
        return {tensor: _path_inside(folder, name, index) for tensor, name in names.items()}


def _read_shards(index: Path, folder: Path) -> dict[Path, Shapes]:
    """Returns the shapes in each shard of an index, and checks that no tensor is missing."""
    found: dict[Path, Shapes] = {}
    for tensor, path in shard_of_each_tensor(index, folder).items():
        if path not in found:
            found[path] = _read_shapes(path)
        if found[path] and tensor not in found[path]:
            raise FileError(path, f"lacks {tensor}, which {index.name} lists. {_REPAIR_ADVICE}")
    return found


def _read_shapes(path: Path) -> Shapes:
    if not path.is_file():
        raise FileError(path, f"is missing. {_REPAIR_ADVICE}")
    with path.open("rb") as file:
        refuse_lfs_pointer(path, file.read(100))
    try:
        return _safetensors_shapes(path) if path.suffix == ".safetensors" else _torch_shapes(path)
    except Exception as error:  # Neither safetensors nor torch has one class for its errors.
        cause = str(error).partition("\n")[0][:200]
        raise FileError(path, f"does not open as weights ({cause}). {_REPAIR_ADVICE}") from error


def _safetensors_shapes(path: Path) -> Shapes:
    from safetensors import safe_open

    with safe_open(path, framework="numpy") as file:
        names = file.keys()
        return {name: tuple(file.get_slice(name).get_shape()) for name in names}


def _torch_shapes(path: Path) -> Shapes:
    """Returns the shapes in a file of torch's format, without running any code from its pickle.

    If torch is not installed, only the file's zip archive is checked, and no shapes are returned.
    """
    if importlib.util.find_spec("torch") is None:
        with path.open("rb") as file:
            # Before version 1.6, torch wrote a bare pickle, which starts with this byte.
            if file.read(1) != b"\x80":
                zipfile.ZipFile(file).close()
        return {}
    import torch

    tensors = torch.load(path, map_location="meta", weights_only=True)
    return {name: tuple(getattr(tensor, "shape", ())) for name, tensor in tensors.items()}
