"""`TrieTokenizer`: loading, changing and saving it. Its base classes have the rest."""

import dataclasses
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import tokenizers
from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from ..core.config import ROLES, templates
from ..core.definition import Definition
from ..core.vocabulary import AddedToken
from ..formats import trie_vocab
from ..formats.cards import refresh_cards
from ..formats.folder_writing import is_ours, write_folder
from ..formats.policy_options import OPTION_NAMES, with_policy_options, with_template_end
from ..formats.renaming import renamed_between, renamed_settings
from ..formats.schema import without_credentials
from ..formats.tokenizer_config import PLAIN_TOKENS, tokenizer_options
from ..support.files import write_atomically
from ..tokenizer import Tokenizer, as_tokenizer, derive, engine_of, load
from . import compat, hub, saved_options
from .chats import TrieChats
from .healing import TrieHealing
from .keywords import checked_options
from .lookups import TrieLookups
from .snapshots import drafting
from .twin import refuse_edits, twin_of

_ROLE_ATTRIBUTES = frozenset(
    f"{role}_token{ending}" for role in ROLES for ending in ("", "_id", "_ids")
)


class TrieTokenizerConfig(PreTrainedConfig):
    """No model has this config. `AutoTokenizer.register` needs one to file our class under."""

    model_type = "hf_trie_tokenizer"


class TrieTokenizer(TrieChats, TrieHealing, TrieLookups):
    """A Hugging Face tokenizer that delegates to a `Tokenizer`, its `core`.

    Get one from `from_core`, or from `AutoTokenizer.from_pretrained` on a saved folder. It has the
    features of a stock fast tokenizer, with Hugging Face's meanings: `encode` gives ids and
    `tokenize` gives pieces.

    Args:
        *positional: Refused. Do not call the constructor.
        **options: What `from_core` and `from_pretrained` pass on.

    Example:
        >>> hf = TrieTokenizer.from_core(build(["play", "ing"], Config(template="$A </s>")))
        >>> hf("playing")
        {'input_ids': [0, 1, 258], 'attention_mask': [1, 1, 1]}
    """

    # Under the usual key, transformers would pass any tokenizer.model that lies in the folder.
    vocab_files_names = {"trie_file": trie_vocab.FILE_NAME}  # noqa: RUF012

    def __init__(self, *positional: Any, **options: Any) -> None:
        core = options.pop("core", None)
        if positional or core is None:
            raise TypeError("use TrieTokenizer.from_core(tokenizer), or from_pretrained(folder)")
        saved = engine_of(core).definition
        options = tokenizer_options(saved) | without_credentials(options)
        core = derive(core, with_policy_options(saved, options))
        ends = {name: options.pop(name, None) for name in ("add_bos_token", "add_eos_token")}
        options.pop("added_tokens_decoder", None)
        plain_tokens = options.pop(PLAIN_TOKENS, {})
        object.__setattr__(self, "_core", core)
        self.trim_offsets = options.pop("trim_offsets", None)
        # Skips `PreTrainedTokenizer`'s own set-up, which keeps a second table of added tokens.
        PreTrainedTokenizerBase.__init__(self, **options)
        self.sanitize_control_tokens = options["sanitize_control_tokens"]  # 5.24 leaves it unset.
        known = self._engine.added_ids
        named = filter(None, [*self._special_tokens_map.values(), *self._extra_special_tokens])
        self._grow([self._to_core_token(str(t) if str(t) in known else t, True) for t in named])
        for name, value in plain_tokens.items():
            compat.name_token(self, name, value)
        for name, value in ends.items():
            if value is not None:
                setattr(self, name, value)

    @classmethod
    def from_core(cls, core: Tokenizer, **options: Any) -> Self:
        """Wrap a `Tokenizer` for transformers.

        Args:
            core: From `build`, `convert`, `load` or `train`.
            **options: Those of any Hugging Face tokenizer, such as `model_max_length`; the policy
                and template fields of `Config`; and `trim_offsets`.

        Example:
            >>> hf = TrieTokenizer.from_core(load(), model_max_length=2)
            >>> hf.decode(hf("This is cut", truncation=True)["input_ids"])
            'This is'
        """
        return cls(core=as_tokenizer(core), **checked_options(options))

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | os.PathLike[str], *args: Any, **options: Any
    ) -> Any:
        """Open a saved folder, or a repository on the Hub. `AutoTokenizer` calls this.

        Args:
            pretrained_model_name_or_path: The folder, or the repository's name.
            *args: Refused.
            **options: Those of `from_core`, and Hugging Face's for finding files, such as `token`.

        Example:
            >>> load().save("my-trie")
            >>> TrieTokenizer.from_pretrained("my-trie", padding_side="left").padding_side
            'left'
        """
        if options.get("token") is None:
            options["token"] = options.get("use_auth_token")
        return super().from_pretrained(
            pretrained_model_name_or_path, *args, **checked_options(options)
        )

    @classmethod
    def _from_pretrained(  # type: ignore[override]
        cls, files: dict[str, str | None], name: str, _: Any, *args: Any, **options: Any
    ) -> Any:
        """The base class has found or fetched the files. `load` reads them, as for everyone."""
        if Path(name).is_file():
            core = load(name)
        elif not (path := files.get("trie_file")):
            raise ValueError(
                f"{name} has no {trie_vocab.FILE_NAME}. To import another kind of tokenizer, use "
                "TrieTokenizer.from_core(convert(source))."
            )
        elif is_ours(folder := Path(path).parent):
            core = load(folder)
        else:  # A stock class has saved over ours, and left the file through which we were called.
            from ..converters import convert_drop_in

            core = convert_drop_in(folder)
        return super()._from_pretrained({}, name, {}, *args, core=core, **options)  # type: ignore[no-untyped-call]

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **options: Any) -> Any:
        """Changes nothing: the stock class would read tokenizer.json here."""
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
            special_tokens_map: From the text of a special token to its new text.
            **options: Those of `train`, but for `config` and `base`.

        Example:
            >>> old = TrieTokenizer.from_core(build([], Config(eos="</s>")))
            >>> new = old.train_new_from_iterator(["one of the best days"] * 9, 262)
            >>> len(new), new.eos_token
            (262, '</s>')
        """
        from . import retraining  # Not at the top: every user of AutoTokenizer imports this module.

        if isinstance(new_special_tokens, str):
            raise TypeError("new_special_tokens takes a list of tokens, not one str")
        new = [self._to_core_token(token, True) for token in new_special_tokens or ()]
        placed = new_special_tokens.items() if isinstance(new_special_tokens, Mapping) else ()
        ids = {str(token): id_ for token, id_ in placed}
        texts = retraining.unbatched(text_iterator, length)
        old = self._core_with_settings()
        return self.from_core(
            retraining.retrained(
                old, texts, vocab_size, new, ids, special_tokens_map or {}, options
            )
        )

    @property
    def core(self) -> Tokenizer:
        """The `Tokenizer`. Assign to swap it: a call that is under way finishes with the old one.

        Example:
            >>> hf = TrieTokenizer.from_core(build(["play", "ing"]))
            >>> hf.core = hf.core.extend(["playing"])
            >>> hf.encode("playing")
            [258]
        """
        return self._core

    @core.setter
    def core(self, core: Tokenizer) -> None:
        with drafting(self) as draft:
            old, core = self._core, as_tokenizer(core)
            _follow_renaming(draft, engine_of(old).definition, engine_of(core).definition)
            tokens = dict(vars(draft)["_special_tokens_map"])
            for role in ROLES:
                text = getattr(core.config, role)
                if text and (text != getattr(old.config, role) or tokens[f"{role}_token"] is None):
                    tokens[f"{role}_token"] = text
            # A token that the new core lacks would have no id.
            for name, token in tokens.items():
                if token is not None and engine_of(core).find(str(token)) is None:
                    tokens[name] = None
            extra = [
                t
                for t in vars(draft)["_extra_special_tokens"]
                if str(t) in engine_of(core).added_ids
            ]
            seen = {*old.config.special_tokens, *map(str, [*tokens.values(), *extra])}
            extra += [text for text in core.config.special_tokens if text not in seen]
            vars(draft).update(_core=core, _special_tokens_map=tokens, _extra_special_tokens=extra)

    def rename(self, names: Mapping[str, str], **flags: bool) -> None:
        """Give special or added tokens other names, in place. The chat template follows.

        Args:
            names: From each token's present name to its new one.
            **flags: Those of `Tokenizer.rename`.

        Example:
            >>> hf = TrieTokenizer.from_core(load())
            >>> hf.rename({"<|endoftext|>": "</s>"})
            >>> hf.eos_token, hf.eos_token_id
            ('</s>', 256)
        """
        self.core = self._core_with_settings().rename(names, **flags)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in OPTION_NAMES:
            raise AttributeError(f"{name} is fixed: pass it to from_pretrained or from_core")
        if name not in _ROLE_ATTRIBUTES:
            super().__setattr__(name, value)  # type: ignore[no-untyped-call]
            return
        with drafting(self) as draft:
            super(TrieTokenizer, draft).__setattr__(name, value)  # type: ignore[no-untyped-call]
            TrieTokenizer._grow(draft, [])

    def add_special_tokens(
        self, special_tokens_dict: dict[str, Any], replace_extra_special_tokens: bool = True
    ) -> int:
        with drafting(self) as draft:
            count = super(TrieTokenizer, draft).add_special_tokens(special_tokens_dict)
            if not replace_extra_special_tokens:
                # The base class would search the whole list for each new token.
                kept = self._extra_special_tokens
                known = set(map(str, kept))
                new = [t for t in vars(draft)["_extra_special_tokens"] if str(t) not in known]
                draft.extra_special_tokens = kept + new
            return count

    def _add_tokens(self, new_tokens: Iterable[Any], special_tokens: bool = False) -> int:
        return self._grow(
            [self._to_core_token(token, special_tokens) for token in new_tokens if str(token)]
        )

    def _grow(self, tokens: list[AddedToken]) -> int:
        """Returns how many ids are new. Also tells the core which token has which role."""
        with drafting(self) as draft:
            engine = self._engine
            old = engine.definition
            vocabulary = old.vocabulary
            if any(vocabulary.added.get(engine.added_ids.get(t.text, -1)) != t for t in tokens):
                prefix_space = old.config.add_prefix_space
                vocabulary = vocabulary.with_tokens(
                    tokens, prefix_space=prefix_space, expect_more=True
                )
                for token in tokens:
                    engine.matched_text(token)
            special = {*old.config.special_tokens, *(t.text for t in tokens if t.special)}
            roles = {role: getattr(self, f"{role}_token") for role in ROLES}
            roles = {role: text if text in special else None for role, text in roles.items()}
            if old.config.fallback == "unk":
                del roles["unk"]  # Like a stock model's, it stays whatever the attribute says.
            vars(draft)["_core"] = derive(self._core, old.changed(vocabulary, **roles), lazily=True)
            return len(vocabulary) - len(old.vocabulary)

    def _to_core_token(self, token: Any, special: bool) -> AddedToken:
        if isinstance(token, tokenizers.AddedToken):
            flags = (token.single_word, token.lstrip, token.rstrip, token.normalized)
            return AddedToken(token.content, token.special or special, *flags)
        if not isinstance(token, str):
            raise TypeError(f"a token must be a str or an AddedToken, not {token!r:.60}")
        engine = self._engine
        if token in engine.added_ids:
            known = engine.definition.vocabulary.added[engine.added_ids[token]]
            return dataclasses.replace(known, special=known.special or special)
        return AddedToken(token, special=special, normalized=not special)

    @property
    def add_prefix_space(self) -> bool:
        return self._core.config.add_prefix_space

    @property
    def do_lower_case(self) -> bool:
        return self._core.config.lowercase

    @property
    def add_bos_token(self) -> bool:
        return bool(templates(self._core.config)[0][0][0] == self.bos_token)

    @add_bos_token.setter
    def add_bos_token(self, wanted: bool) -> None:
        self._set_template_end("bos", wanted)

    @property
    def add_eos_token(self) -> bool:
        return bool(templates(self._core.config)[0][-1][0] == self.eos_token)

    @add_eos_token.setter
    def add_eos_token(self, wanted: bool) -> None:
        self._set_template_end("eos", wanted)

    def _set_template_end(self, role: str, wanted: bool) -> None:
        with drafting(self) as draft:
            token = getattr(self, f"{role}_token")
            new = with_template_end(self._engine.definition, role, token, bool(wanted))
            vars(draft)["_core"] = derive(self._core, new)
            TrieTokenizer._grow(draft, [])

    @property
    def is_fast(self) -> bool:
        return True

    @property
    def backend_tokenizer(self) -> tokenizers.Tokenizer:
        """A stock twin of the core, for the parts of transformers that need one. Read-only."""
        return twin_of(self, self._core)

    _tokenizer = backend_tokenizer

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = "AutoTokenizer") -> None:
        """Does nothing: the base class would go on to copy our source into every checkpoint."""

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
        push_to_hub: bool = False,
        save_format: str | None = None,
        **kwargs: Any,
    ) -> tuple[str, ...]:
        """Write a folder for `AutoTokenizer` and `load`, with a stock tokenizer.json if exact."""
        if save_format not in (None, "hf"):
            raise ValueError(f"TrieTokenizer cannot be saved with save_format={save_format!r}")
        refuse_edits(self)
        folder, definition = Path(save_directory), engine_of(self._core_with_settings()).definition
        prefix = f"{filename_prefix}-" if filename_prefix else ""
        jinja_files = kwargs.pop("save_jinja_files", True)
        files = write_folder(folder, definition, prefix, jinja_files=jinja_files)
        if push_to_hub:
            hub.create_and_upload(folder, files, prefix, kwargs)
        return tuple(map(str, files))

    def _upload_modified_files(  # type: ignore[override]
        self, working_dir: str, repo_id: str, files_timestamps: Any, **options: Any
    ) -> Any:
        """`push_to_hub` ends here, with a new folder that holds the files and a card."""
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
        """What `load` would give after `save_pretrained`."""
        core, settings = self._core, saved_options.current(self)
        return derive(core, dataclasses.replace(engine_of(core).definition, settings=settings))


def _follow_renaming(tokenizer: TrieTokenizer, old: Definition, new: Definition) -> None:
    """Where one core is the other after a renaming, the settings get the new core's names."""
    if names := renamed_between(old, new):
        state, known = vars(tokenizer), old.vocabulary.added_ids()
        spelled = {name: state.get(name) for name in ("chat_template", "chat_control_tokens")}
        state |= renamed_settings(spelled, names, known)
        roles, extra = state["_special_tokens_map"], state["_extra_special_tokens"]
        roles |= {role: names.get(str(token), token) for role, token in roles.items() if token}
        special = set(new.config.special_tokens)
        renamed = [names.get(str(token), token) for token in extra]
        extra[:] = [t for t in renamed if str(t) in special or t not in names.values()]


def register() -> None:
    """It does not import AutoTokenizer: the hook may be waiting inside that very import."""
    if auto := getattr(sys.modules.get(compat.AUTO_MODULE), "AutoTokenizer", None):
        auto.register(TrieTokenizerConfig, slow_tokenizer_class=TrieTokenizer, exist_ok=True)


register()
