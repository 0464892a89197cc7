import pytest
import torch
from helpers import assert_same_run, batch_of, tiny_config, tiny_flags
from torch import nn

from babylm.model.registry import MODELS, build_model

LSTM = {"model.kind": "lstm"}


@pytest.mark.slow
def test_it_trains_by_age_resumes_exactly_and_says_what_it_cannot_do(babylm, corpus):
    flags = tiny_flags(corpus, LSTM | {"training.optimizer": "muon", "training.negatives": 9})
    babylm("train", *flags, "--run-dir", "whole")
    babylm("train", *flags, "--run-dir", "parts", "--max-steps", 13)
    babylm("train", "--resume", "--run-dir", "parts")
    assert_same_run("whole", "parts")
    assert babylm("evaluate", "pairs", "--run-dir", "whole", "--limit", 2, "--json").json()
    for task in ("attention", "glue"):
        assert "needs a Transformer" in babylm("evaluate", task, "--run-dir", "whole", status=2).err
    head = ["--set", "word_order.enabled=true", "--set", "word_order.layer=1", "--run-dir", "head"]
    assert "needs a Transformer" in babylm("train", *flags, *head, status=2).err


class Bigram(nn.Module):
    def __init__(self, config, tokenizer):
        super().__init__()
        self.table = nn.Embedding(tokenizer.size, tokenizer.size)

    def forward(self, batch):
        return self.table(batch.ids[batch.keep])


def test_a_students_model_is_seeded_and_trains_under_quick(babylm, corpus, tokenizer, monkeypatch):
    monkeypatch.setitem(MODELS, "bigram", Bigram)
    batch = batch_of(tokenizer, ["the dog"])
    models = [
        build_model(tiny_config({"model.kind": "bigram", "seed": s}), tokenizer) for s in "001"
    ]
    assert torch.equal(models[0](batch), models[1](batch))
    assert not torch.equal(models[0](batch), models[2](batch))
    flags = ["--recipe", "quick", "--corpus", corpus, "--tokenizer", "train"]
    flags += ["--set", "training.quick_pairs=0", "--set", "training.negatives=9"]
    babylm("train", *flags, "--set", "model.kind=bigram")
    assert babylm("evaluate", "pairs", "--limit", 2, "--stage", 3, "--json").json()
    wrong = ["--set", "model.kind=bigrm", "--run-dir", "other"]
    assert "Did you mean bigram?" in babylm("train", *flags, *wrong, status=2).err
