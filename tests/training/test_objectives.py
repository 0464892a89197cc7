import numpy as np
import pytest
import torch.nn.functional as F
from helpers import CPU, SENTENCES, small_tokenizer, stage_of, tiny_config, tiny_model

from babylm.data.sequences import IGNORE
from babylm.model.batch import labelled_batch
from babylm.training.objectives import MaskedWords, NextToken, WordOrder

ORDER = {"word_order.enabled": True, "word_order.batch_size": 400}


def make(kind, texts, changes=None):
    config = tiny_config(changes)
    return kind(config, stage_of(texts, config), small_tokenizer())


def examples_of(objective, step=0):
    return objective.examples(step, np.random.default_rng(0))


def shown(examples):
    sequences = np.split(examples.ids, examples.lengths.cumsum()[:-1])
    return [small_tokenizer().decode(ids[1:-1]) for ids in sequences]


def test_masked_words_masks_the_steps_batch_by_the_rule_that_is_set():
    changes = {"masking.rate": 1, "masking.random": 0}
    examples = examples_of(make(MaskedWords, ["a cat"], changes))
    assert shown(examples) == ["<mask><mask>"] and not examples.causal
    assert small_tokenizer().decode(examples.labels[1:3]) == "a cat"
    by_words = make(MaskedWords, ["hi"] * 16, {"masking.rule": "words", "masking.rate": 0.01})
    assert "hi" in shown(examples_of(by_words))  # The default rule would mask every one.


def test_next_token_shows_the_text_and_asks_for_what_follows():
    examples = examples_of(make(NextToken, ["a cat"], {"next_token.share": 1}))
    assert shown(examples) == ["a cat"] and examples.causal
    assert small_tokenizer().decode(examples.labels[:3]) == "a cat</s>"


def test_a_hybrid_divides_each_batch_between_the_two():
    changes = {"next_token.share": 0.1, "training.batch_size": 16}
    masked, following = (make(kind, ["hi"] * 80, changes) for kind in (MaskedWords, NextToken))
    sizes = [[len(examples_of(o, step).lengths) for o in (masked, following)] for step in range(5)]
    assert {sum(pair) for pair in sizes} == {16}
    assert sum(pair[1] for pair in sizes) == 8  # That is a tenth of 80, though no batch has 1.6.
    assert (masked.weight(), following.weight()) == (0.9, 0.1)


def test_a_text_is_labelled_1_if_its_words_were_swapped_and_0_if_not():
    examples = examples_of(make(WordOrder, ["the dog .", "hi"], ORDER))
    is_labelled = examples.labels != IGNORE
    assert (examples.ids[is_labelled] == small_tokenizer().bos).all()
    labels = examples.labels[is_labelled]
    assert set(zip(shown(examples), labels, strict=True)) == {("the dog .", 0), ("dog the .", 1)}
    assert len(labels) == 400 and labels.mean() == pytest.approx(0.5, abs=0.08)


def test_short_tokens_draws_a_sentence_twice_as_long_half_as_often():
    changes = ORDER | {"word_order.short_tokens": 2}
    lengths = examples_of(make(WordOrder, ["a cat", "the dog is big"], changes)).lengths
    assert (lengths == 4).mean() == pytest.approx(2 / 3, abs=0.07)


def test_the_order_loss_reaches_the_blocks_up_to_the_heads_and_none_above():
    changes = ORDER | {"word_order.layer": 2, "model.layers": 4}
    objective, model = (
        make(WordOrder, SENTENCES, changes),
        tiny_model(small_tokenizer(), changes).model,
    )
    batch, targets = labelled_batch(examples_of(objective), CPU)
    F.cross_entropy(objective.logits(model, batch), targets).backward()
    gradients = [block.attention.qkv.weight.grad for block in model.encoder.blocks]
    assert [g is not None and bool(g.any()) for g in gradients] == [True, True, False, False]


def test_each_step_hears_its_own_batch():
    objective = make(NextToken, SENTENCES, {"next_token.share": 1, "training.batch_size": 1})
    heard = [shown(examples_of(objective, step))[0] for step in range(len(SENTENCES))]
    assert sorted(heard) == sorted(SENTENCES)


def test_a_higher_swap_rate_moves_more_words():
    once, often = (
        set(
            shown(
                examples_of(
                    make(WordOrder, ["the dog is big"], ORDER | {"word_order.swap_rate": rate})
                )
            )
        )
        for rate in (0, 0.5)
    )
    assert often - once == {"dog the big is"}
