"""Finding a model's weights, and checking that they open. No tensor's data is read."""

import importlib.util
import re
import zipfile
from pathlib import Path

from ..support.errors import FileError, blame_file
from ..support.files import parse_json, read_limited, refuse_lfs_pointer

Shapes = dict[str, tuple[int, ...]]

MODEL_CONFIG = "config.json"
# These are the names that transformers and PEFT load, with any variant such as `.fp16`.
_WHOLE = re.compile(
    r"(adapter_)?model(\.\w+)?\.safetensors|(adapter|pytorch)_model(\.\w+)?\.bin",
)
_INDEX = re.compile(r"(model\.safetensors|pytorch_model\.bin)\.index(\.\w+)?\.json")
_SHARD = re.compile(r"(pytorch_)?model.*-\d+-of-\d+\.(safetensors|bin)")
# This is wider than the names above, since it guards weights that any framework may have saved.
_ANY_WEIGHT_FILE = re.compile(
    r".*\.(safetensors|onnx|pt|pth|ckpt|h5|msgpack)|.*model.*\.bin"
    r"|.*\.(safetensors|bin)\.index(\.\w+)?\.json"
)
_TOKEN_EMBEDDINGS = re.compile(
    r"(.*\.)?(embed_tokens|embed_in|wte|word_embeddings|tok_embeddings|backbone\.embeddings|shared)"
    r"(\.base_layer)?\.weight"
)
_GET_AGAIN = "Save or download the model again."


def is_weight_file(path: Path) -> bool:
    """Tells by its name whether a file holds weights, or the index of their shards.

    A GGUF file does not count, because it has its own vocabulary.
    """
    return bool(_ANY_WEIGHT_FILE.fullmatch(path.name))


def find_weights(folder: Path) -> dict[Path, Shapes]:
    """Gives each file of weights in a folder, indexes included, with the shapes of its tensors."""
    paths = sorted(folder.iterdir())
    loaded = [path for path in paths if _WHOLE.fullmatch(path.name) or _INDEX.fullmatch(path.name)]
    if (named := weights_named_by_config(folder)) and named not in loaded:
        loaded.append(named)
    found: dict[Path, Shapes] = {}
    for path in loaded:
        if path.suffix == ".json":
            found |= {path: {}} | _shards(path, folder)
        else:
            found[path] = _shapes(path)
    if not found and any(_SHARD.fullmatch(path.name) for path in paths):
        raise FileError(folder, f"has shards of weights, but not their index. {_GET_AGAIN}")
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
    if not (named := _inside(folder, name, path)).is_file():
        raise FileError(named, f"is missing. {_GET_AGAIN}")
    return named


def _inside(folder: Path, name: str, named_by: Path) -> Path:
    """Returns `folder / name`, and refuses a name that would lead out of the folder."""
    if Path(name).anchor or ".." in Path(name).parts:
        raise FileError(named_by, f"names {name}, which is no relative path inside {folder}")
    return folder / name


def embedding_rows(weights: dict[Path, Shapes]) -> int | None:
    """Gives the size of the largest table of token embeddings. Another may be for audio codes."""
    sizes = [
        shape[0]
        for shapes in weights.values()
        for name, shape in shapes.items()
        if len(shape) == 2 and _TOKEN_EMBEDDINGS.fullmatch(name)
    ]
    return max(sizes, default=None)


def _shards(index: Path, folder: Path) -> dict[Path, Shapes]:
    found: dict[Path, Shapes] = {}
    with blame_file(index, f"is no index of weights: {{}}. {_GET_AGAIN}"):
        for tensor, name in parse_json(read_limited(index), index)["weight_map"].items():
            if (path := _inside(folder, name, index)) not in found:
                found[path] = _shapes(path)
            if found[path] and tensor not in found[path]:
                raise FileError(path, f"lacks {tensor}, which {index.name} lists. {_GET_AGAIN}")
    return found


def _shapes(path: Path) -> Shapes:
    if not path.is_file():
        raise FileError(path, f"is missing. {_GET_AGAIN}")
    with path.open("rb") as file:
        refuse_lfs_pointer(path, file.read(100))
    try:
        return _safetensors_shapes(path) if path.suffix == ".safetensors" else _torch_shapes(path)
    except Exception as error:  # Neither library has one class for its errors.
        cause = str(error).partition("\n")[0][:200]
        raise FileError(path, f"does not open as weights ({cause}). {_GET_AGAIN}") from error


def _safetensors_shapes(path: Path) -> Shapes:
    from safetensors import safe_open

    with safe_open(path, framework="numpy") as file:
        names = file.keys()
        return {name: tuple(file.get_slice(name).get_shape()) for name in names}


def _torch_shapes(path: Path) -> Shapes:
    """Without torch the shapes stay unknown, and only the archive around them is checked."""
    if importlib.util.find_spec("torch") is None:
        with path.open("rb") as file:
            if file.read(1) != b"\x80":  # Before 1.6, torch wrote a bare pickle, which starts so.
                zipfile.ZipFile(file).close()
        return {}
    import torch

    tensors = torch.load(path, map_location="meta", weights_only=True)
    return {name: tuple(getattr(tensor, "shape", ())) for name, tensor in tensors.items()}
