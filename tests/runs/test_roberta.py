import json

import pytest
import tokenizers
import torch
from helpers import CPU, MODERN, batch_of, tiny_model, write

from babylm.evaluation.learner import Scorer
from babylm.evaluation.texts import score_texts
from babylm.lab.export.folder import write_folder
from babylm.messages import UserError
from babylm.runs.roberta import fits_roberta, import_roberta, roberta_files

safetensors = pytest.importorskip("safetensors.torch")
TEXTS = ["Where’s the Dog?", "a <mask> b"]


@pytest.fixture
def exported(tokenizer, tmp_path):
    trained = tiny_model(tokenizer)
    write_folder(roberta_files(trained), tmp_path / "out")
    return trained, tmp_path / "out"


def logits(trained):
    return trained.model(batch_of(trained.tokenizer, TEXTS))


def test_export_then_import_gives_the_same_logits(exported):
    trained, folder = exported
    assert torch.equal(logits(import_roberta(str(folder), CPU)), logits(trained))


def test_the_export_has_robertas_names_and_our_normal_form(exported):
    trained, folder = exported
    weights = safetensors.load_file(folder / "model.safetensors")
    key = weights["roberta.encoder.layer.1.attention.self.key.weight"]
    assert torch.equal(key, trained.model.encoder.blocks[1].attention.qkv.weight[16:32])
    assert len(weights["roberta.embeddings.position_embeddings.weight"]) == 130
    plain, ours = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")), trained.tokenizer
    expected = [ours.bos, *ours.encode(["where's the dog ?"])[0], ours.eos]
    assert plain.encode(TEXTS[0]).ids == expected


def test_only_the_papers_masked_model_fits_the_format(tokenizer):
    assert fits_roberta(tiny_model(tokenizer))
    for changes in (MODERN, {"next_token.share": 1}, {"model.neighbours": True}):
        assert not fits_roberta(tiny_model(tokenizer, changes))


def test_another_architecture_or_a_torn_file_is_refused(exported):
    trained, folder = exported
    with pytest.raises(UserError, match="already has"):
        write_folder(roberta_files(trained), folder)
    write(folder / "model.safetensors", "torn")
    with pytest.raises(UserError, match="not a whole RoBERTa"):
        import_roberta(str(folder), CPU)
    write(folder / "config.json", json.dumps({"model_type": "bert"}))
    with pytest.raises(UserError, match=r"model_type=bert.*experiments/compare\.py"):
        import_roberta(str(folder), CPU)


@pytest.mark.parametrize("sharded", [False, True])
def test_babybertas_published_layout_with_a_padded_vocabulary(exported, sharded):
    trained, folder = exported
    weights = safetensors.load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    for name, fill in (("roberta.embeddings.word_embeddings.weight", 0), ("lm_head.bias", -1e4)):
        weights[name] = torch.cat([weights[name], torch.full_like(weights[name][:5], fill)])
    shard_of = {
        n: f"part-{i % 2}.bin" if sharded else "pytorch_model.bin" for i, n in enumerate(weights)
    }
    for shard in set(shard_of.values()):
        torch.save({n: t for n, t in weights.items() if shard_of[n] == shard}, folder / shard)
    write(folder / "pytorch_model.bin.index.json", json.dumps({"weight_map": shard_of}))
    write(
        folder / "tokenizer.json",
        json.dumps(json.loads(trained.tokenizer.json) | {"decoder": None}),
    )
    theirs = import_roberta(str(folder), CPU)
    torch.testing.assert_close(logits(theirs)[:, :-5], logits(trained))
    assert [w["word"] for w in score_texts(Scorer(theirs, "pll"), ["the dog"])[0]["words"]] == [
        "the",
        "dog",
    ]


def test_an_edit_that_only_concerns_the_mask_does_not_fit(tokenizer, monkeypatch):
    trained = tiny_model(tokenizer)
    encoder = type(trained.model.encoder)
    plain = encoder.forward

    def edited(self, batch, *rest):
        return plain(self, batch, *rest) * (2 if batch.ids[0, 1] == tokenizer.mask else 1)

    monkeypatch.setattr(encoder, "forward", edited)
    assert not fits_roberta(trained)
