import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import CPU, tiny_config, tiny_flags, write

from babylm.data.sequences import IGNORE
from babylm.runs.folder import Run
from babylm.runs.trained import Trained
from babylm.seeds import generator
from babylm.training.loss import summed_loss
from babylm.training.objectives import MaskedWords, WordOrder
from babylm.training.start import start_fresh


def make(kind, corpus, changes=None):
    start = start_fresh(tiny_config({"data.corpus": corpus} | (changes or {})))
    trained = Trained.from_checkpoint(start.checkpoint, CPU)
    return kind(trained.config, start.stages[-1], trained.tokenizer), trained


def test_each_pass_takes_every_utterance_once_in_a_new_order(corpus):
    objective, _ = make(MaskedWords, corpus, {"training.batch_size": 30})  # 80 utterances
    starts = np.concatenate([objective.sequences(step).starts for step in range(6)])
    first, second = starts.reshape(2, 80).tolist()
    assert first != second
    assert sorted(first) == sorted(second) == objective.stage.train.sequences.starts.tolist()


def test_the_order_objective_leaves_the_masked_batches_unchanged(babylm, corpus, monkeypatch):
    seen, examples = [], MaskedWords.examples

    def record(self, step, rng):
        batch = examples(self, step, rng)
        seen.append(batch.ids.tolist())
        return batch

    monkeypatch.setattr(MaskedWords, "examples", record)
    for enabled in ("off", "on"):
        flags = tiny_flags(corpus, {"word_order.enabled": enabled})
        babylm("train", *flags, "--run-dir", enabled, "--max-steps", 6)
    assert seen[:6] == seen[6:]
    assert seen[0] != seen[1]


def test_the_order_loss_reaches_the_blocks_up_to_the_heads_and_none_above(corpus):
    changes = {"word_order.enabled": True, "word_order.layer": 2, "model.layers": 4}
    objective, trained = make(WordOrder, corpus, changes)
    summed_loss(trained.model, objective, objective.examples(0, generator(0))).backward()
    gradients = [block.attention.qkv.weight.grad for block in trained.model.encoder.blocks]
    assert [g is not None and bool(g.any()) for g in gradients] == [True, True, False, False]


def test_a_bag_of_words_cannot_tell_the_labels(corpus):
    changes = {"word_order.enabled": True, "word_order.batch_size": 4000}
    objective, trained = make(WordOrder, corpus, changes)
    examples = objective.examples(0, generator(0))
    assert trained.tokenizer.mask not in examples.ids
    labels = torch.tensor(examples.labels[examples.labels != IGNORE])
    bags = np.zeros((len(labels), trained.tokenizer.size), dtype=np.float32)
    np.add.at(bags, (np.repeat(np.arange(len(labels)), examples.lengths), examples.ids), 1)
    bags, weights = torch.tensor(bags), torch.zeros(bags.shape[1], 2, requires_grad=True)
    optimizer = torch.optim.Adam([weights], 0.1)
    for _ in range(60):
        optimizer.zero_grad()
        F.cross_entropy(bags[:2000] @ weights, labels[:2000]).backward()
        optimizer.step()
    accuracy = ((bags[2000:] @ weights).argmax(dim=1) == labels[2000:]).float().mean()
    assert [labels.float().mean(), accuracy] == pytest.approx([0.5, 0.5], abs=0.035)


def test_hi_and_no_no_train_but_are_never_order_examples(babylm, tmp_path):
    corpus = write(tmp_path / "age_0.txt", "hi\nno no\nhi\n")
    changes = {"word_order.enabled": True, "training.batch_size": 1}
    assert len(make(WordOrder, corpus, changes)[0].examples(0, generator(0)).labels) == 0
    babylm("train", *tiny_flags(corpus, changes), "--run-dir", "r")
    losses = [row["loss"] for row in Run(tmp_path / "r").metrics() if "loss" in row]
    assert losses and all(0 < loss < 10 for loss in losses)
