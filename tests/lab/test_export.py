"""An export is loaded by transformers, in a process in which babylm cannot be imported."""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from helpers import ROOT, contents, lab_flags, launch, tiny_flags, write

import babylm as package
from babylm.data.sequences import enclose
from babylm.data.tokenizer import train_tokenizer
from babylm.evaluation.scoring import predict
from babylm.lab.export import own_code
from babylm.lab.export.folder import export
from babylm.messages import UserError
from babylm.model.transformer import FeedForward

pytest.importorskip("safetensors")
TEXTS = ["The dogs’ ball isn't here!", "hi"]
OUTSIDER = """
import json, sys
sys.modules["babylm"] = None
import torch, transformers
from transformers import AutoModel, AutoProcessor, AutoTokenizer

found = {}
for folder, auto in json.loads(sys.argv[1]):
    model = getattr(transformers, auto).from_pretrained(folder, trust_remote_code=True)
    tokenizer = AutoProcessor.from_pretrained(folder, trust_remote_code=True)
    own = found[folder, auto] = {}
    for side in ("left", "right"):
        inputs = tokenizer(text=TEXTS, padding=True, padding_side=side, return_tensors="pt")
        real, output = inputs.attention_mask.bool(), model(**inputs, output_hidden_states=True)
        own[side] = output.logits[real].detach()
    own["ids"] = inputs.input_ids[real]
    own["alone"] = model(tokenizer(TEXTS[0], return_tensors="pt").input_ids).logits[0].detach()
    own["hidden"] = torch.stack(output.hidden_states)[:, 0].detach()

    base = AutoModel.from_pretrained(folder, trust_remote_code=True)  # as for fine-tuning
    last = base(input_ids=inputs.input_ids, attention_mask=inputs.attention_mask).last_hidden_state
    assert last.shape == (*real.shape, base.config.hidden_size)
    last[:, 0, 0].sum().backward()
    assert base.get_input_embeddings().weight.grad.any()
    if auto == "AutoModelForCausalLM":
        prompts = tokenizer(["<s>i see these", "<s>the"], add_special_tokens=False, padding=True,
                            padding_side="left", return_tensors="pt")
        said = model.generate(**prompts, max_new_tokens=4, do_sample=False)
        own["said"] = tokenizer.batch_decode(said, skip_special_tokens=True)
    model.save_pretrained(f"{folder}-again")
    again = getattr(transformers, auto).from_pretrained(f"{folder}-again", trust_remote_code=True)
    assert torch.equal(again(**inputs).logits, output.logits)
torch.save(found, "found.pt")
"""
CAUSAL, MASKED = "AutoModelForCausalLM", "AutoModelForMaskedLM"


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("transformers"), reason="It needs transformers.")
def test_transformers_gives_our_logits_for_every_kind_of_model(babylm, corpus, monkeypatch):
    kinds = {
        "lab": (lab_flags(corpus, {"model.endings": 2}), [CAUSAL]),
        "lstm": (tiny_flags(corpus, {"model.kind": "lstm"}), [MASKED]),
        "hybrid": (lab_flags(corpus, {"next_token.share": 0.5}), [CAUSAL, MASKED]),
        "papers": (tiny_flags(corpus), [MASKED]),
    }
    for name, (flags, _) in kinds.items():
        babylm("train", *flags, "--run-dir", f"runs/{name}", "--stage=1")
        babylm("evaluate", "export", "--run-dir", f"runs/{name}", "--out", name)
    assert json.loads(Path("papers/config.json").read_text())["model_type"] == "roberta"
    monkeypatch.setenv("HF_MODULES_CACHE", str(Path("modules").resolve()))
    asked = [(name, auto) for name, (_, autos) in kinds.items() for auto in autos]
    outsider = launch("-c", f"TEXTS = {TEXTS!a}\n{OUTSIDER}", json.dumps(asked))
    assert (said := outsider.communicate()[0]) is not None and outsider.returncode == 0, said

    for (name, auto), theirs in torch.load("found.pt").items():
        model = package.load(f"runs/{name}")
        ids, lengths = enclose(model.tokenizer.encode(TEXTS), model.tokenizer)
        keep = (ids != model.tokenizer.eos if model.causal else ids >= 0).nonzero()[0]
        ours = predict(model.model, ids, lengths, keep, auto == CAUSAL)
        assert theirs["ids"].tolist() == ids[keep].tolist()
        for side in ("left", "right", "alone"):
            assert (theirs[side] - ours[: len(theirs[side])]).abs().max() < 1e-4, (name, side)
        if (auto == CAUSAL) == model.causal:
            [seen] = model.hidden(TEXTS[:1], as_typed=True)
            at_the_mark = theirs["hidden"][:, lengths[0] - 2].numpy()
            assert at_the_mark == pytest.approx(seen.vectors[:, -1], abs=1e-4)
        for prompt, text in zip(["i see these", "the"], theirs.get("said", []), strict=False):
            assert model.generate(prompt, 1, temperature=0)[0].startswith(text.strip())
            assert len(text.strip()) > len(prompt)


def test_the_folder_has_a_card_and_no_path_or_rare_word(babylm, corpus, tmp_path):
    speech = write(tmp_path / "secret/a.csv", corpus.read_text() + "3,t,zephyrine is here .\n" * 2)
    babylm("train", *lab_flags(speech, {"data.remove": "secret|cow"}), "--run-dir=secret-run")
    mine = write(tmp_path / "secret/p.csv", "sentence_good,sentence_bad\na dog .,a dogs .\n")
    flags = ["--run-dir=secret-run", "--stage=3"]
    babylm("evaluate", "pairs", *flags, "--data", mine)
    rows = babylm("evaluate", "pairs", *flags, "--limit=4", "--json").json()
    babylm("evaluate", "export", *flags, "--out=out")
    for content in contents("out").values():
        assert b"secret" not in content and b"zephyrin" not in content
        assert b"from babylm" not in content and str(ROOT).encode() not in content
    [score] = (r["value"] for r in rows if (r["subset"], r["metric"]) == ("all", "accuracy"))
    card = Path("out/README.md").read_text("utf-8")
    assert f"| synthetic | accuracy | {score:.1%} | causal | 28 (a sample) |" in card
    assert "`lab`, with" in card and "`model.width=16`" in card and "its terms" in card

    before = contents("out")
    assert "already has" in babylm("evaluate", "export", *flags, "--out=out", status=2).err
    assert contents("out") == before


def test_an_edit_that_is_not_in_the_files_is_refused(gpt, monkeypatch):
    model = package.load(gpt)
    monkeypatch.setattr(FeedForward, "forward", lambda self, x: 0 * x)
    with pytest.raises(UserError, match="defined elsewhere"):
        export(model, Path("out"), model.run)
    assert not Path("out").exists()


def test_each_way_to_import_a_file_of_the_package_is_followed(monkeypatch):
    source = """from babylm.model.batch import Batch
from babylm.model.batch import Batch as B, pack  # a comment
from babylm.model import variants, lstm as other
from . import dropout
from ..seeds import (
    generator,
)
def later():
    import babylm.data.swaps as swaps
"""
    monkeypatch.setitem(own_code.AT_IMPORT, "model/mine.py", source.encode())
    copied, imported = own_code.with_flat_imports("babylm.model.mine")
    assert copied.splitlines() == [
        "from .model_batch import Batch",
        "from .model_batch import Batch as B, pack  # a comment",
        "from . import model_variants as variants; from . import model_lstm as other",
        "from . import model_dropout as dropout",
        "from .seeds import generator",
        "def later():",
        "    from . import data_swaps as swaps",
    ]
    assert len(imported) == 6
    monkeypatch.setitem(own_code.AT_IMPORT, "model/mine.py", b"import babylm.seeds")
    with pytest.raises(UserError, match="cannot follow"):
        own_code.with_flat_imports("babylm.model.mine")


def test_an_earlier_releases_tokenizer_loses_its_rare_words(babylm, corpus):
    """Up to 0.3.0, a word that was heard once could be a token."""
    speech = write(Path("a.csv"), corpus.read_text() + "3,t,zephyrine is here .\n")
    old = train_tokenizer(speech.read_text().splitlines(), 2000, min_count=1)
    flags = tiny_flags(speech, {"data.tokenizer": write(Path("old.json"), old.json)})
    babylm("train", *flags, "--run-dir=r", "--stage=1")
    content = torch.load("r/stage-1.pt") | {"earlier": {"run_format": 2}}
    torch.save(content, "r/stage-1.pt")
    Path("r/meta.json").unlink()  # The checkpoint alone says which release it is from.
    assert "rare words" in babylm("evaluate", "export", "--run-dir=r", "--out=out").err
    assert "zephyrine" in old.json and b"zephyr" not in b"".join(contents("out").values())
    assert package.load_roberta("out").surprisal("i see .") == package.load("r").surprisal(
        "i see ."
    )


def test_the_stems_of_an_earlier_release_are_refused(babylm):
    shutil.copytree(ROOT / "tests/upgrade/stored/stems-run", "old")
    assert "clean copy" in babylm("evaluate", "export", "--run-dir=old", status=2).err


def test_the_card_of_a_continued_run_says_that_other_terms_apply(babylm, run):
    babylm("train", "--init-from", run / "stage-1.pt", "--run-dir=more", "--stage=0")
    babylm("evaluate", "export", "--run-dir=more", "--out=out")
    assert "another model's weights" in Path("out/README.md").read_text("utf-8")
