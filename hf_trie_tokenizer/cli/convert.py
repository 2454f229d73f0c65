"""Defines `hf-trie convert`, which imports a vocabulary and saves it as a trie tokenizer."""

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
from .corpus_options import report_skipped
from .options import JsonOption, OutOption
from .output import write_facts, write_json
from .replacing import Destination, OverwriteOption


def convert(
    source: Annotated[str, typer.Argument(help="A vocabulary file, a folder or a Hub name.")],
    out: OutOption,
    lossless: Annotated[
        bool,
        typer.Option("--lossless", help="Turn off the source's policies that would lose text."),
    ] = False,
    format: Annotated[
        str | None, typer.Option(help="The format of the source, if it cannot be detected.")
    ] = None,
    sample: Annotated[
        Path | None,
        typer.Option(
            help="A file on which to compare the result with the source. Each paragraph, or "
            'the "text" of each record, is one text.'
        ),
    ] = None,
    revision: Annotated[
        str | None, typer.Option(help="A branch, tag or commit on the Hub.")
    ] = None,
    subfolder: Annotated[
        str | None, typer.Option(help="The folder within the source that holds the files.")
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
    overrides = for_model.config_fields() | fields.without_none(
        match=match,
        normalization=normalization,
        lowercase=lowercase,
        fallback=fallback,
        add_prefix_space=add_prefix_space,
        bos=bos,
        eos=eos,
        pad=pad,
        unk=unk,
        mask=mask,
    )
    origin = Source(source, revision, subfolder)
    texts = _read_sample(sample) if sample else None
    added = for_model.ordinary_tokens()
    tokenizer = convert_quietly(origin, lossless, format, texts, overrides, added)
    # --cls and --sep imply templates only if the source puts no tokens around a text itself.
    if len(tokenizer.config.template) == 1 and (implied := for_model.implied_templates()):
        tokenizer = convert_quietly(origin, lossless, format, texts, overrides | implied, added)
    end_of_text = engine_of(tokenizer).definition.settings.get(DOCUMENT_END)
    if for_model.chat_template and end_of_text is None:
        # Documents should still end with the source's own `eos`. --eos replaces that token, so
        # finding it then takes another conversion, without the flag.
        without_eos = {name: value for name, value in overrides.items() if name != "eos"}
        plain = convert_quietly(origin, lossless, format, None, without_eos) if eos else tokenizer
        if plain.config.eos in tokenizer.config.special_tokens:
            end_of_text = plain.config.eos
    stop_token, document_end = for_model.stop_token_and_document_end(
        tokenizer.config, end_of_text, may_set_eos=eos is None
    )
    report = tokenizer.report
    assert report is not None
    destination = Destination(out, overwrite, origin.folder)
    is_drop_in = report.is_drop_in and stands_for_folder(origin)
    destination.save(for_model.apply(tokenizer, stop_token, document_end), is_drop_in=is_drop_in)
    if as_json:
        write_json(dataclasses.asdict(report) | {"fingerprint": tokenizer.fingerprint})
    else:
        write_facts(report.facts() | {"Saved to": out}, [*report.notes, *report.cautions])


def _read_sample(path: Path) -> list[str]:
    """Returns the texts of `--sample`. A file of plain text is split into paragraphs."""
    corpus = Corpus(path)
    if corpus.files[0].format == "text":
        corpus = Corpus(path, split="paragraph")
    texts = list(corpus)
    report_skipped(corpus)
    if not any(texts):
        raise ValueError(f"the sample {path} is empty")
    return texts
