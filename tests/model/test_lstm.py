import numpy as np
import pytest
import torch
from helpers import CPU, assert_same_run, batch_of, tiny_config, tiny_flags
from torch import nn

from babylm.data.sequences import enclose
from babylm.model.batch import make_batch
from babylm.model.lstm import Recurrence
from babylm.model.registry import MODELS, build_model

LSTM = {"model.kind": "lstm"}


@pytest.mark.parametrize("backwards", [False, True])
def test_the_recurrence_equals_torchs_lstm(backwards):
    torch.manual_seed(0)
    ours, theirs, lengths = Recurrence(6, backwards), nn.LSTM(6, 6), [2, 5, 1, 5, 3]
    theirs.weight_ih_l0.data, theirs.bias_ih_l0.data = ours.from_input.parameters()
    theirs.weight_hh_l0.data, theirs.bias_hh_l0.data = (
        p.clone() for p in ours.from_state.parameters()
    )
    theirs.bias_hh_l0.data[6:12] += 1  # the forget gate
    x = torch.randn(sum(lengths), 6)
    turn = (lambda t: t.flip(0)) if backwards else (lambda t: t)
    expected = torch.cat([turn(theirs(turn(sentence))[0]) for sentence in x.split(lengths)])
    torch.testing.assert_close(ours(x, np.array(lengths)), expected)


@pytest.mark.parametrize("causal", [False, True])
def test_it_sees_later_tokens_only_in_a_masked_batch(tokenizer, causal):
    model = build_model(tiny_config(LSTM | {"model.init_std": 0.3}), tokenizer).eval()
    logits = []
    for text in ("the dog is big", "the dog is small"):
        ids, lengths = enclose(tokenizer.encode([text]), tokenizer)
        logits.append(model(make_batch(ids, lengths, np.arange(3), CPU, causal)))
    assert torch.allclose(*logits, atol=1e-6) == causal


@pytest.mark.slow
def test_it_trains_by_age_resumes_exactly_and_says_what_it_cannot_do(babylm, corpus):
    flags = tiny_flags(corpus, LSTM | {"training.optimizer": "muon", "training.negatives": 9})
    babylm("train", *flags, "--run-dir", "whole")
    babylm("train", *flags, "--run-dir", "parts", "--max-steps", 13)
    babylm("train", "--resume", "--run-dir", "parts")
    assert_same_run("whole", "parts")
    assert babylm("evaluate", "pairs", "--run-dir", "whole", "--limit", 2, "--json").json()
    for task in ("attention", "export", "glue"):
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
