"""hf-trie convert"""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from ..core.facts import DOCUMENT_END
from ..corpus import Corpus
from ..tokenizer import engine_of
from . import config_options as fields
from . import model_options as model
from .chat_template import read_chat_template
from .corpus_options import tell_skipped
from .options import JsonOption, OutOption
from .output import write_facts, write_json
from .replacing import Destination, OverwriteOption


def convert(
    source: Annotated[str, typer.Argument(help="A vocabulary file, a folder or a Hub name.")],
    out: OutOption,
    lossless: Annotated[
        bool, typer.Option("--lossless", help="Drop whatever would lose text.")
    ] = False,
    format: Annotated[
        str | None, typer.Option(help="The format, where the file does not show it.")
    ] = None,
    sample: Annotated[
        Path | None,
        typer.Option(help='Compare on this text: its paragraphs, or each record\'s "text".'),
    ] = None,
    revision: Annotated[
        str | None, typer.Option(help="A branch, tag or commit on the Hub.")
    ] = None,
    subfolder: Annotated[
        str | None, typer.Option(help="Where in the source the files are.")
    ] = None,
    match: fields.MatchOption = None,
    normalization: fields.NormalizationOption = None,
    lowercase: fields.LowercaseOption = None,
    fallback: fields.FallbackOption = None,
    add_prefix_space: fields.PrefixSpaceOption = None,
    special_token: fields.SpecialTokenOption = None,
    bos: fields.BosOption = None,
    eos: fields.EosOption = None,
    pad: fields.PadOption = None,
    unk: fields.UnkOption = None,
    mask: fields.MaskOption = None,
    cls: model.ClsOption = None,
    sep: model.SepOption = None,
    template: model.TemplateOption = None,
    pair_template: model.PairTemplateOption = None,
    model_max_length: model.MaxLengthOption = None,
    chat_template: model.ChatTemplateOption = None,
    added_token: model.AddedTokenOption = None,
    end_token: model.EndTokenOption = None,
    as_json: JsonOption = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Import a vocabulary, keeping its ids, and report what changed."""
    from ..converters import convert_quietly
    from ..converters.readers import stands_for_folder
    from ..converters.source import Source

    for_model = model.ModelOptions(
        template=template,
        pair_template=pair_template,
        cls=cls,
        sep=sep,
        model_max_length=model_max_length,
        chat_template=None if chat_template is None else read_chat_template(chat_template),
        special_tokens=special_token or [],
        added_tokens=added_token or [],
        end_token=end_token,
    )
    overrides = {
        **fields.given(match=match, normalization=normalization, lowercase=lowercase),
        **fields.given(fallback=fallback, add_prefix_space=add_prefix_space),
        **for_model.config_fields(),
        **fields.given(bos=bos, eos=eos, pad=pad, unk=unk, mask=mask),
    }
    origin = Source(source, revision, subfolder)
    texts = _read_sample(sample) if sample else None
    added = for_model.ordinary_tokens()
    tokenizer = convert_quietly(origin, lossless, format, texts, overrides, added)
    if len(tokenizer.config.template) == 1 and (implied := for_model.implied_templates()):
        tokenizer = convert_quietly(origin, lossless, format, texts, overrides | implied, added)
    end_of_text = engine_of(tokenizer).definition.settings.get(DOCUMENT_END)
    if for_model.chat_template and end_of_text is None:
        # --eos hides the source's own token, which only a conversion without it shows.
        without_eos = {name: value for name, value in overrides.items() if name != "eos"}
        plain = convert_quietly(origin, lossless, format, None, without_eos) if eos else tokenizer
        if plain.config.eos in tokenizer.config.special_tokens:
            end_of_text = plain.config.eos
    stop, end = for_model.ends(tokenizer.config, end_of_text, may_set_eos=eos is None)
    report = tokenizer.report
    assert report is not None
    destination = Destination(out, overwrite, origin.folder)
    is_drop_in = report.is_drop_in and stands_for_folder(origin)
    destination.save(for_model.applied_to(tokenizer, stop, end), is_drop_in=is_drop_in)
    if as_json:
        write_json(dataclasses.asdict(report) | {"fingerprint": tokenizer.fingerprint})
    else:
        write_facts(report.facts() | {"Saved to": out}, [*report.notes, *report.cautions])


def _read_sample(path: Path) -> list[str]:
    corpus = Corpus(path)
    if corpus.files[0].format == "text":
        corpus = Corpus(path, split="paragraph")
    texts = list(corpus)
    tell_skipped(corpus)
    if not any(texts):
        raise ValueError(f"the sample {path} is empty")
    return texts
