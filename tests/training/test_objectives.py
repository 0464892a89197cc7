import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import CPU, tiny_config, untrained

from babylm.data.sequences import IGNORE
from babylm.model.batch import labelled_batch
from babylm.seeds import generator
from babylm.training.objectives import MaskedWords, NextToken
from babylm.training.word_order import WordOrder


def make(kind, corpus, changes=None):
    trained, text = untrained(tiny_config({"data.corpus": corpus} | (changes or {})))
    return kind(trained.config, text.stages[-1], trained.tokenizer), trained


def test_each_pass_takes_every_utterance_once_in_a_new_order(corpus):
    objective, _ = make(MaskedWords, corpus, {"training.batch_size": 30})  # 80 utterances
    starts = np.concatenate([objective.sequences(step).starts for step in range(6)])
    first, second = starts.reshape(2, 80).tolist()
    assert first != second
    assert sorted(first) == sorted(second) == objective.stage.train.sequences.starts.tolist()


def test_the_order_loss_reaches_the_blocks_up_to_the_heads_and_none_above(corpus):
    changes = {"word_order.enabled": True, "word_order.layer": 2, "model.layers": 4}
    objective, trained = make(WordOrder, corpus, changes)
    batch, targets = labelled_batch(objective.examples(0, generator(0)), CPU)
    F.cross_entropy(objective.logits(trained.model, batch), targets).backward()
    gradients = [block.attention.qkv.weight.grad for block in trained.model.encoder.blocks]
    assert [g is not None and bool(g.any()) for g in gradients] == [True, True, False, False]


@pytest.mark.slow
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


def test_each_next_token_label_is_the_token_that_follows(corpus):
    objective, trained = make(NextToken, corpus, {"next_token.share": 1})
    examples, eos = objective.examples(0, generator(0)), trained.tokenizer.eos
    ends = examples.lengths.cumsum()
    assert examples.causal and len(ends) == 16
    for ids, labels in zip(
        *(np.split(x, ends[:-1]) for x in (examples.ids, examples.labels)), strict=True
    ):
        assert labels.tolist() == [*ids[1:-1], eos, IGNORE]


def test_a_hybrid_shares_out_each_batch(corpus):
    masked, following = (
        make(kind, corpus, {"next_token.share": 0.1})[0] for kind in (MaskedWords, NextToken)
    )
    sizes = [
        [len(o.examples(n, generator(0)).lengths) for o in (masked, following)] for n in range(5)
    ]
    assert {sum(pair) for pair in sizes} == {16}
    assert sum(pair[1] for pair in sizes) == 8  # a tenth of 80, though no batch has 1.6
    assert (masked.weight(), following.weight()) == (0.9, 0.1)


def test_a_next_token_batch_cannot_see_its_answers(corpus):
    examples = make(NextToken, corpus, {"next_token.share": 1})[0].examples(0, generator(0))
    [grid] = labelled_batch(examples, CPU)[0].grids
    assert grid[0, 1, 0] and not grid.triu(1).any()
