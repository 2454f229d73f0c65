from ..helpers import run_python


def test_the_core_imports_neither_transformers_nor_torch(tmp_path):
    (tmp_path / "pieces.txt").write_text("play\ning\n")
    code = """if True:
        import sys
        from hf_trie_tokenizer import convert, load
        from hf_trie_tokenizer.cli import app
        convert(sys.argv[1] + "/pieces.txt").save(sys.argv[1] + "/a")
        app(["convert", sys.argv[1] + "/a", "--out", sys.argv[1] + "/b"], standalone_mode=False)
        ids = load(sys.argv[1] + "/b").tokenize("playing")
        print(ids, {"transformers", "torch"} & set(sys.modules))"""
    assert run_python(code, tmp_path).endswith("[0, 1] set()")


def test_without_the_kernel_there_is_one_warning_and_the_same_ids():
    code = """if True:
        import sys, warnings
        sys.modules["hf_trie_tokenizer._kernel.native"] = None
        with warnings.catch_warnings(record=True, action="always") as caught:
            from hf_trie_tokenizer import build
            for _ in range(2):
                tokenizer = build([bytes([byte]) for byte in range(256)] + ["play"])
                rows = tokenizer.tokenize_batch(["plays"]).tolist()
        print(rows, tokenizer.detokenize(rows[0]), len(caught), caught[0].message)"""
    printed = run_python(code)
    assert printed.startswith("[[256, 115]] plays 1 ")
    assert "slow" in printed
    assert "compiler" in printed
