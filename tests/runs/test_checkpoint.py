import os

import pytest
import torch
from helpers import CPU, tiny_config

from babylm.messages import UserError
from babylm.model import transformer
from babylm.runs.checkpoint import Checkpoint, Edited
from babylm.runs.trained import Trained, weights_name


def test_loading_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    torch.save({"format_version": 1, "config": MakesAFolder()}, "a.pt")
    with pytest.raises(UserError, match="not a checkpoint of ours"):
        Checkpoint.load(tmp_path / "a.pt")
    assert not (tmp_path / "made").exists()


def test_a_later_format_asks_for_an_update(tmp_path):
    torch.save({"format_version": 4}, "a.pt")
    with pytest.raises(UserError, match="Update babylm"):
        Checkpoint.load(tmp_path / "a.pt")


def saved(tokenizer, path, changes=None):
    config = tiny_config({"model.init_std": 0.3} | (changes or {}))
    weights = transformer.Model(config, tokenizer).state_dict()
    Checkpoint(config, tokenizer, "text", weights, step=7).save(path)
    return Checkpoint.load(path)


def test_what_is_saved_comes_back(tokenizer, tmp_path):
    first = saved(tokenizer, tmp_path / "a.pt")
    first.averaged_weights = {name: 2 * tensor for name, tensor in first.weights.items()}
    first.save(tmp_path / "b.pt")
    second = Checkpoint.load(tmp_path / "b.pt")
    assert (second.config, second.step, second.tokenizer.json) == (first.config, 7, tokenizer.json)
    torch.testing.assert_close(second.tested_weights, first.averaged_weights)
    assert weights_name(second) != weights_name(Checkpoint.load(tmp_path / "a.pt"))


FORMULA = transformer.manual_attention
EDITS = {
    "negated scores": lambda q, k, v, mask, rate: FORMULA(-q, k, v, mask, rate),
    "a window of 40 tokens": lambda q, k, v, mask, rate: FORMULA(q, k, v, mask.triu(-40), rate),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("share", [0, 1])
def test_a_model_that_answers_otherwise_is_refused(tokenizer, tmp_path, monkeypatch, edit, share):
    checkpoint = saved(tokenizer, tmp_path / "a.pt", {"next_token.share": share})
    monkeypatch.setattr(transformer, "manual_attention", EDITS[edit])
    with pytest.raises(Edited, match=r"Undo the edit.*code.zip.*--edited"):
        Trained.from_checkpoint(checkpoint, CPU)
    assert Trained.from_checkpoint(checkpoint, CPU, edited=True).origin.edited


def test_an_edit_to_the_order_head_is_noticed(tokenizer, tmp_path, monkeypatch):
    checkpoint = saved(tokenizer, tmp_path / "a.pt", {"word_order.enabled": True})
    logits = transformer.Model.order_logits
    monkeypatch.setattr(transformer.Model, "order_logits", lambda *given: -logits(*given))
    with pytest.raises(Edited):
        Trained.from_checkpoint(checkpoint, CPU)


def test_the_same_model_in_other_words_passes(tokenizer, tmp_path, monkeypatch):
    def in_float64(q, k, v, mask, rate):
        return [part.float() for part in FORMULA(q.double(), k.double(), v.double(), mask, rate)]

    checkpoint = saved(tokenizer, tmp_path / "a.pt")
    monkeypatch.setattr(transformer, "manual_attention", in_float64)
    assert not Trained.from_checkpoint(checkpoint, CPU, edited=True).origin.edited
