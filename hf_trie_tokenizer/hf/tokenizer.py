"""Defines `TrieTokenizer`, with the methods that create, load and save it.

Its base classes have the other methods: `base.py` manages special tokens, `calls.py` encodes,
`lookups.py` decodes, `chats.py` applies chat templates, and `healing.py` heals prompts.
"""

import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

import tokenizers
from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from ..formats import trie_vocab
from ..formats.cards import refresh_cards
from ..formats.folder_writing import is_trie_tokenizer_folder, write_folder
from ..formats.policy_options import with_policy_options
from ..formats.schema import SUBCLASS, without_credentials, without_listed_templates
from ..formats.tokenizer_config import PLAIN_TOKENS, tokenizer_options
from ..support.files import write_atomically
from ..tokenizer import Tokenizer, as_tokenizer, derive, engine_of, load
from . import compat, hub, pickling, saved_options, subclasses
from .base import CHANGE_LOCK, check_token
from .chats import TrieChats
from .healing import TrieHealing
from .keywords import checked_options
from .lookups import TrieLookups
from .state import State

TokenizerT = TypeVar("TokenizerT", bound="TrieTokenizer")


class TrieTokenizerConfig(PreTrainedConfig):
    """A placeholder that no model uses. `AutoTokenizer.register` needs a config class as a key."""

    model_type = "hf_trie_tokenizer"


class TrieTokenizer(TrieChats, TrieHealing, TrieLookups):
    """A Hugging Face tokenizer that delegates to a `Tokenizer`, its `core`.

    Get one from `from_core`, or from `AutoTokenizer.from_pretrained` on a saved folder. It has the
    features of a stock fast tokenizer, with Hugging Face's meanings: `encode` gives ids and
    `tokenize` gives pieces.

    Args:
        *positional: These are refused. Use `from_core` or `from_pretrained`, not the constructor.
        **options: The core and the options, which those two methods pass on.

    Example:
        >>> hf = TrieTokenizer.from_core(build(["play", "ing"], Config(template="$A </s>")))
        >>> hf("playing")
        {'input_ids': [0, 1, 258], 'attention_mask': [1, 1, 1]}
    """

    # The usual key is "vocab_file". Under that key, transformers would substitute any
    # tokenizer.model that it finds in the folder.
    vocab_files_names = {"trie_file": trie_vocab.FILE_NAME}  # noqa: RUF012

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        subclasses.refuse_dead_overrides(cls, TrieTokenizer)
        cls._has_hooks = subclasses.has_hooks(cls, TrieTokenizer)

    def __init__(self, *positional: Any, **options: Any) -> None:
        core = options.pop("core", None)
        if positional or core is None:
            raise TypeError("use TrieTokenizer.from_core(tokenizer), or from_pretrained(folder)")
        saved = engine_of(core).definition
        options = tokenizer_options(saved) | without_listed_templates(without_credentials(options))
        subclasses.check_saved_name(type(self), TrieTokenizer, options.pop(SUBCLASS, None))
        core = subclasses.without_saved_name(derive(core, with_policy_options(saved, options)))
        self._trie_state = State(core, dict.fromkeys(self.SPECIAL_TOKENS_ATTRIBUTES))

        template_ends = {
            name: options.pop(name, None) for name in ("add_bos_token", "add_eos_token")
        }
        options.pop("added_tokens_decoder", None)
        plain_tokens = dict(options.pop(PLAIN_TOKENS, {}))
        self.trim_offsets = options.pop("trim_offsets", None)
        named, extra = self._take_special_tokens(options)
        # Skip the constructors of `PreTrainedTokenizer` and `TokenizersBackend`, which build their
        # own tables of added tokens. The backend is called "tokenizers", because processors and
        # pipelines ask for offsets and masks only from a backend of that name.
        PreTrainedTokenizerBase.__init__(self, **options | {"backend": "tokenizers"})
        # Older versions of transformers do not set the next two attributes, and share
        # `model_input_names` with the class. `sanitize_control_tokens` must also leave
        # `init_kwargs`, or a processor would pass it to every call.
        self.sanitize_control_tokens = self.init_kwargs.pop("sanitize_control_tokens")
        self.chat_control_tokens = options.get("chat_control_tokens")
        self.model_input_names = list(self.model_input_names)

        # Pass a token that the core already has as a `str`, so that it keeps its flags.
        known = self._trie_state.added_ids
        tokens = [*filter(None, named.values()), *extra]
        self.add_tokens(
            [str(token) if str(token) in known else token for token in tokens], special_tokens=True
        )
        self.extra_special_tokens = [*extra, *plain_tokens.pop("extra_special_tokens", ())]
        self._set_named_tokens(
            plain_tokens | {name: token for name, token in named.items() if token}
        )
        self.init_kwargs |= self.special_tokens_map
        for name, value in template_ends.items():
            if value is not None:
                setattr(self, name, value)

    def _take_special_tokens(self, options: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        """Removes the special tokens from `options`, and returns the named and the extra ones."""
        named = {name: options.pop(name, None) for name in self.SPECIAL_TOKENS_ATTRIBUTES}
        older = options.pop("additional_special_tokens", None)
        extra = options.pop("extra_special_tokens", None) or older or []
        if isinstance(extra, dict):
            named, extra = named | extra, []
        if not isinstance(extra, list | tuple):
            raise TypeError("extra_special_tokens must be a list of tokens, or a dict of them")
        for name, value in list(options.items()):
            if name.endswith("_token") and isinstance(value, str | tokenizers.AddedToken):
                named[name] = options.pop(name)
        named |= options.pop("model_specific_special_tokens", None) or {}
        for name, token in named.items():
            if token is not None:
                check_token(name, token, TypeError)
        return named, list(extra)

    def __getstate__(self) -> dict[str, Any]:
        with CHANGE_LOCK:
            return pickling.dump(self, self._trie_state)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        pickled = pickling.read(stored)
        # Restore the attributes both before and after the constructor. A subclass's hooks may need
        # them while it runs, and may also change them.
        pickling.restore_attributes(self, pickled)
        TrieTokenizer.__init__(
            self, core=saved_options.with_settings(pickled.core, pickled.settings)
        )
        compat.set_pad_token_type(self, pickled.pad_token_type)
        pickling.restore_attributes(self, pickled)

    @classmethod
    def from_core(cls, core: Tokenizer, **options: Any) -> Self:
        """Wrap a `Tokenizer` for transformers.

        Args:
            core: The tokenizer to wrap, as `build`, `convert`, `load` or `train` returns it.
            **options: The options of any Hugging Face tokenizer, such as `model_max_length`, the
                policy and template fields of `Config`, and `trim_offsets`.

        Example:
            >>> hf = TrieTokenizer.from_core(load(), model_max_length=2)
            >>> hf.decode(hf("This is cut", truncation=True)["input_ids"])
            'This is'
        """
        subclass_options = subclasses.own_options(cls, TrieTokenizer)
        tokenizer = cls(core=as_tokenizer(core), **checked_options(options, subclass_options))
        return _with_subclass_options(tokenizer, options, subclass_options)

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | os.PathLike[str], *args: Any, **options: Any
    ) -> Any:
        """Open a saved folder, or a repository on the Hub. `AutoTokenizer` calls this.

        Args:
            pretrained_model_name_or_path: The folder, or the repository's name.
            *args: Further positional arguments are refused.
            **options: The options of `from_core`, and Hugging Face's options for finding files,
                such as `token`.

        Example:
            >>> load().save("my-trie")
            >>> TrieTokenizer.from_pretrained("my-trie", padding_side="left").padding_side
            'left'
        """
        subclass_options = subclasses.own_options(cls, TrieTokenizer)
        options = checked_options(options, subclass_options)
        tokenizer = super().from_pretrained(pretrained_model_name_or_path, *args, **options)
        return _with_subclass_options(tokenizer, options, subclass_options)

    @classmethod
    def _saved_keywords(cls, name: str, trie_file: str | None) -> dict[str, Any]:
        """Returns the constructor's keywords: the saved core, and a subclass's saved options."""
        core = cls._read_core(name, trie_file)
        settings = engine_of(core).definition.settings
        subclass_options = subclasses.own_options(cls, TrieTokenizer) & settings.keys()
        return {"core": core, **{name: settings[name] for name in subclass_options}}

    @classmethod
    def _read_core(cls, name: str, trie_file: str | None) -> Tokenizer:
        """Loads the core of the file, folder or repository that the user gave as `name`.

        `trie_file` is the local path of its trie_vocab.json, or None if transformers found none.
        """
        if Path(name).is_file():
            return load(name)
        if not trie_file:
            raise ValueError(
                f"{name} has no {trie_vocab.FILE_NAME}. To import another kind of tokenizer, use "
                "TrieTokenizer.from_core(convert(source))."
            )
        if is_trie_tokenizer_folder(folder := Path(trie_file).parent):
            return load(folder)
        # A stock class has saved into this folder, so the trie_vocab.json that remains is out of
        # date. Convert the stock files instead.
        from ..converters import convert_drop_in

        return convert_drop_in(folder)

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **options: Any) -> Any:
        """Returns the options unchanged, where the stock class would read tokenizer.json."""
        return options

    def train_new_from_iterator(
        self,
        text_iterator: Iterable[Any],
        vocab_size: int,
        length: int | None = None,
        new_special_tokens: Iterable[Any] | None = None,
        special_tokens_map: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Self:
        """Learn new pieces, and keep the policies, special tokens and settings.

        Args:
            text_iterator: Texts, batches of them, or a `Corpus`.
            vocab_size: The exact number of ids.
            length: How many texts there are, for the progress bar.
            new_special_tokens: More special tokens, or a mapping from each to its id.
            special_tokens_map: A mapping from the text of a special token to its new text.
            **options: The options of `train`, except `config` and `base`.

        Example:
            >>> old = TrieTokenizer.from_core(build([], Config(eos="</s>")))
            >>> new = old.train_new_from_iterator(["one of the best days"] * 9, 262)
            >>> len(new), new.eos_token
            (262, '</s>')
        """
        # The trainer is imported here, because every user of AutoTokenizer imports this module.
        from . import retraining

        if isinstance(new_special_tokens, str):
            raise TypeError("new_special_tokens takes a list of tokens, not one str")
        new = [self._trie_state.core_token(token, True) for token in new_special_tokens or ()]
        placed = new_special_tokens.items() if isinstance(new_special_tokens, Mapping) else ()
        ids = {str(token): id_ for token, id_ in placed}
        texts = retraining.unbatched(text_iterator, length)
        old = self._core_with_settings()
        return self.from_core(
            retraining.retrained(
                old, texts, vocab_size, new, ids, special_tokens_map or {}, options
            )
        )

    def rename(self, names: Mapping[str, str], **flags: bool) -> None:
        """Rename special or added tokens in place, and update the chat template to match.

        Args:
            names: A mapping from each token's present name to its new one.
            **flags: The flags that `Tokenizer.rename` takes.

        Example:
            >>> hf = TrieTokenizer.from_core(load())
            >>> hf.rename({"<|endoftext|>": "</s>"})
            >>> hf.eos_token, hf.eos_token_id
            ('</s>', 256)
        """
        with CHANGE_LOCK:
            self.core = self._core_with_settings().rename(names, **flags)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = "AutoTokenizer") -> None:
        """Does nothing, because a registered class has its source copied into every checkpoint."""

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
        push_to_hub: bool = False,
        save_format: str | None = None,
        **kwargs: Any,
    ) -> tuple[str, ...]:
        """Writes a folder that `AutoTokenizer` and `load` can open, and returns its files' paths.

        The folder includes a stock tokenizer.json if one can give exactly the same ids.
        """
        if save_format not in (None, "hf"):
            raise ValueError(f"TrieTokenizer cannot be saved with save_format={save_format!r}")
        folder, definition = Path(save_directory), engine_of(self._core_with_settings()).definition
        if plain := definition.settings.get(PLAIN_TOKENS):
            warnings.warn(
                f"{plain} name no special tokens, so stock classes will not see them. "
                "To make them special, use add_special_tokens",
                stacklevel=2,
            )
        prefix = f"{filename_prefix}-" if filename_prefix else ""
        jinja_files = kwargs.pop("save_jinja_files", True)
        files = write_folder(folder, definition, prefix, jinja_files=jinja_files)
        if push_to_hub:
            hub.create_and_upload(folder, files, prefix, kwargs)
        return tuple(map(str, files))

    def _upload_folder(self, working_dir: str, repo_id: str, **options: Any) -> Any:
        """Uploads the folder that `push_to_hub` has saved, with a card that describes it."""
        refresh_cards(Path(working_dir), engine_of(self._core_with_settings()).definition)
        files = sorted(path for path in Path(working_dir).rglob("*") if path.is_file())
        return hub.upload(Path(working_dir), files, repo_id, **options)

    def save_vocabulary(
        self, save_directory: str, filename_prefix: str | None = None
    ) -> tuple[str]:
        path = Path(save_directory, "-".join(filter(None, [filename_prefix, trie_vocab.FILE_NAME])))
        write_atomically(path, trie_vocab.dumps(engine_of(self._core_with_settings()).definition))
        return (str(path),)

    def _core_with_settings(self) -> Tokenizer:
        """Returns the core with this object's settings, as `load` would return it after a save."""
        with CHANGE_LOCK:
            state = self._trie_state
            settings = saved_options.current(self, state)
        if name := subclasses.name_to_save(self, TrieTokenizer):
            settings[SUBCLASS] = name
        return saved_options.with_settings(state.core, settings)


def _with_subclass_options(
    tokenizer: TokenizerT, options: dict[str, Any], subclass_options: set[str]
) -> TokenizerT:
    """Records a subclass's own options for saving, even if its constructor did not pass them on."""
    given = {name: value for name, value in options.items() if name in subclass_options}
    tokenizer.init_kwargs |= without_credentials(given)
    return tokenizer


def register() -> None:
    """Registers `TrieTokenizer` with AutoTokenizer, if AutoTokenizer has been imported.

    This function must not import AutoTokenizer, because the hook may be calling from inside that
    very import.
    """
    if auto := getattr(sys.modules.get(compat.AUTO_MODULE), "AutoTokenizer", None):
        auto.register(TrieTokenizerConfig, slow_tokenizer_class=TrieTokenizer, exist_ok=True)


register()
