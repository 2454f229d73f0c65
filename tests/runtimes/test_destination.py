"""Tests what an export may replace, also after a kill and on a mounted volume."""

import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from hf_trie_tokenizer import export
from hf_trie_tokenizer.exporting import destination

from ..hf.helpers import files_of, small
from .support import saved, tiny_model

pytestmark = pytest.mark.slow


def source_with(folder, pieces, *extras):
    small(pieces).save_pretrained(folder)
    safetensors.numpy.save_file({pieces[0]: np.zeros(10**5, "f4")}, folder / "model.safetensors")
    for name in extras:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("{}")
    return folder


def names_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def test_an_earlier_export_is_replaced_and_the_users_files_stay(tmp_path):
    old = source_with(tmp_path / "old", ["old"], "onnx/model.onnx", "LICENSE")
    new, out = source_with(tmp_path / "new", ["new"]), tmp_path / "out"
    (out / ".git").mkdir(parents=True)
    (out / "lost+found").mkdir()
    export(old, out)
    (out / "notes.txt").write_text("mine")
    export(new, out)
    fresh = export(new, tmp_path / "fresh").path
    assert files_of(out) == files_of(fresh) | {Path("notes.txt"): b"mine"}
    assert names_in(out) == sorted([*names_in(fresh), ".git", "lost+found", "notes.txt"])


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer_config.json", "README.md"])
def test_a_file_that_the_user_wrote_is_never_replaced(tmp_path, name):
    out = export(source_with(tmp_path / "old", ["old"]), tmp_path / "out").path
    (out / name).write_text("trained further")
    before = files_of(out)
    with pytest.raises(FileExistsError, match=f"{name} exists"):
        export(source_with(tmp_path / "new", ["new"], "README.md"), out)
    assert files_of(out) == before


@pytest.mark.parametrize(("name", "to"), [("out", "transformers"), ("m.gguf", "gguf")])
def test_a_tokenizer_alone_never_replaces_an_export_with_weights(tmp_path, name, to):
    source = saved(tmp_path / "model", small(), tiny_model(small()))
    small().save_pretrained(tmp_path / "alone")
    out = export(small(), tmp_path / name, to=to).path
    export(source, out, to=to)
    before = files_of(tmp_path)
    for tokenizer in (small(), tmp_path / "alone"):
        with pytest.raises(FileExistsError, match="the new export has none"):
            export(tokenizer, out, to=to)
    assert files_of(tmp_path) == before


@pytest.mark.parametrize(
    "name",
    [
        *("model.safetensors", "pytorch_model.bin", "model.safetensors.index.json"),
        *("law/adapter_model.safetensors", "onnx/model.onnx"),
    ],
)
def test_weights_that_the_user_added_keep_their_tokenizer(tmp_path, name):
    export(small(["old"]), tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("trained with the old tokenizer")
    before = files_of(tmp_path)
    with pytest.raises(FileExistsError, match="weights that no export wrote"):
        export(small(["new"]), tmp_path)
    assert files_of(tmp_path) == before


def test_weights_with_a_tokenizer_of_their_own_do_not_stop_an_export(tmp_path):
    export(small(["old"]), tmp_path)
    source_with(tmp_path / "checkpoint-1", ["old"])
    export(small(["old"]), tmp_path / "v.gguf", to="gguf")
    export(small(["new"]), tmp_path)
    assert '"new"' in (tmp_path / "tokenizer.json").read_text("utf-8")


def test_what_is_no_export_is_refused(tmp_path):
    other = source_with(tmp_path / "other", ["old"])
    before = files_of(other)
    for out, to in itertools.product(
        [other, other / "model.safetensors"], ["transformers", "gguf"]
    ):
        with pytest.raises(FileExistsError, match="only an earlier export"):
            export(small(), out, to=to)
    assert files_of(other) == before


def test_a_manifest_cannot_name_a_file_outside_its_folder(tmp_path):
    out = export(small(), tmp_path / "out").path
    shutil.copy(out / "tokenizer.json", tmp_path)
    digests = json.loads((out / destination.MANIFEST).read_text())
    digests["../tokenizer.json"] = digests["tokenizer.json"]
    (out / destination.MANIFEST).write_text(json.dumps(digests))
    with pytest.raises(FileExistsError):
        export(small(), out)
    assert (tmp_path / "tokenizer.json").exists()


def test_a_failed_export_keeps_the_earlier_one(tmp_path):
    before = files_of(export(small(), tmp_path).path)
    with pytest.raises(ValueError, match="holds no text"):
        export(small(["new"]), tmp_path, corpus=[])
    assert files_of(tmp_path) == before


def test_a_gguf_file_is_replaced_unless_another_program_wrote_it(tmp_path):
    import gguf

    out = export(small(["old"]), tmp_path / "v.gguf", to="gguf").path
    export(small(["new"]), out, to="gguf")
    assert gguf.GGUFReader(out).fields["tokenizer.ggml.tokens"].contents(0) == "new"
    assert names_in(tmp_path) == ["v.gguf"]

    writer = gguf.GGUFWriter(out, "llama")
    writer.add_tokenizer_model("rwkv")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    with pytest.raises(FileExistsError):
        export(small(), out, to="gguf")


@pytest.mark.parametrize("change", ["metadata", "tensor", "appended", "truncated"])
def test_a_gguf_file_that_the_user_changed_is_never_replaced(tmp_path, change):
    import gguf

    source = saved(tmp_path / "model", small(), tiny_model(small()))
    out = export(source, tmp_path / "m.gguf", to="gguf").path
    original = out.read_bytes()
    assert export(source, out, to="gguf").path.read_bytes() == original
    if change == "metadata":
        gguf.GGUFReader(out, "r+").fields["llama.context_length"].parts[-1][0] = 128
    elif change == "tensor":
        gguf.GGUFReader(out, "r+").tensors[-1].data[-1] += 1
    else:
        out.write_bytes(original + bytes(32) if change == "appended" else original[:-32])
    changed = out.read_bytes()
    with pytest.raises(FileExistsError, match="only an earlier export that is unchanged"):
        export(source, out, to="gguf")
    assert out.read_bytes() == changed


@pytest.mark.parametrize(("name", "to"), [("out", "transformers"), ("v.gguf", "gguf")])
def test_a_second_run_at_the_same_time_is_refused_and_harms_nothing(tmp_path, name, to):
    def corpus():
        with pytest.raises(ValueError, match="another export is writing"):
            export(small(), tmp_path / name, to=to)
        yield "the cat"

    export(small(), tmp_path / name, to=to, corpus=corpus())
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(("name", "to"), [("out", "transformers"), ("v.gguf", "gguf")])
def test_a_kill_at_any_step_mixes_no_files_and_the_next_run_mends_it(
    tmp_path, monkeypatch, name, to
):
    """Copies the folder before each rename and removal, to get what a kill would leave there."""
    old, new = (source_with(tmp_path / each, [each]) for each in ("old", "new"))
    if to == "gguf":
        old, new = small(["old"]), small(["new"])
    disk, killed = tmp_path / "disk", []

    def with_snapshot_before(step):
        def run(*arguments, **options):
            killed.append(shutil.copytree(disk, tmp_path / f"killed-{len(killed)}"))
            return step(*arguments, **options)

        return run

    export(old, disk / name, to=to)
    before = files_of(disk)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", with_snapshot_before(Path.replace))
        patch.setattr(Path, "unlink", with_snapshot_before(Path.unlink))
        export(new, disk / name, to=to)
    after = files_of(disk)
    assert killed
    for copy in killed:
        left = {k: v for k, v in files_of(copy).items() if ".exporting" not in str(k)}
        assert left.items() <= before.items() or left.items() <= after.items()
        if Path(name, "tokenizer.json") in left:
            assert left in (before, after)
        export(new, copy / name, to=to)
        assert (files_of(copy), names_in(copy)) == (after, names_in(disk))


def test_a_mounted_volume_takes_an_export_twice_and_says_when_it_is_full(tmp_path):
    (tmp_path / "volume").mkdir()

    def on_volume(script):
        mounted = f"mount -t tmpfs -o size=200k tmpfs volume && {script}"
        command = ["unshare", "-rm", "sh", "-c", mounted, sys.executable]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    if not shutil.which("unshare") or on_volume("true").returncode:
        pytest.skip("this user cannot mount a file system")
    small().save_pretrained(tmp_path / "small")
    source_with(tmp_path / "large", ["the"])
    done = on_volume(
        "for source in small small large; do "
        '"$0" -m hf_trie_tokenizer export $source --out volume; done; ls -A volume'
    )
    assert done.stdout.count("Exported to volume") == 2
    assert "there is no room for volume" in done.stderr
    assert "tokenizer.json" in done.stdout
    assert ".exporting" not in done.stdout
