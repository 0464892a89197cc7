import numpy as np
import pytest
from helpers import decoded, small_tokenizer

from babylm.config import TrainingConfig
from babylm.data.sequences import Sequences, count_batches, cut_into_batches, enclose, positions


def test_sequences_lie_end_to_end_and_can_be_reordered_without_a_copy():
    sequences = Sequences.from_lists([[7, 3], [9, 4, 8], [], [2]])
    assert sequences.lengths.tolist() == [2, 3, 0, 1] and sequences[1].tolist() == [9, 4, 8]
    taken = sequences.take(np.array([3, 0]))
    assert taken.flat().tolist() == [2, 7, 3] and taken.ids is sequences.ids
    assert taken.total(sequences.ids).tolist() == [2, 10]


def test_positions_start_again_in_each_sequence():
    assert positions(np.array([2, 0, 3])).tolist() == [0, 1, 0, 1, 2]


def test_each_utterance_is_put_between_its_own_start_and_end():
    tokenizer = small_tokenizer()
    utterances = tokenizer.encode(["the dog is big .", "", "hi"])
    ids, lengths = enclose(utterances, tokenizer)
    assert tokenizer.decode(ids) == "<s> the dog is big .</s><s></s><s> hi</s>"
    assert lengths.tolist() == [7, 2, 3] and decoded(utterances)[2] == "hi"


def batches_of(lengths, **settings):
    lengths, settings = np.array(lengths), TrainingConfig(**settings)
    cuts = cut_into_batches(lengths, count_batches(lengths, settings), settings)
    return [batch.tolist() for batch in np.split(lengths, cuts)]


def test_the_last_batch_has_what_is_left():
    assert batches_of([1, 2, 3, 4, 5], batch_size=2) == [[1, 2], [3, 4], [5]]


def test_a_batch_of_tokens_counts_the_two_ends_of_each_utterance():
    assert batches_of([1, 1, 4, 4, 1, 1], batch_tokens=6) == [[1, 1], [4], [4], [1, 1]]


@pytest.mark.parametrize("batch_tokens", [5, 40, 300, 10**6])
def test_batches_of_tokens_are_even_and_never_empty(batch_tokens):
    lengths = np.random.default_rng(0).integers(1, 30, 200)
    batches = batches_of(lengths, batch_tokens=batch_tokens)
    assert sum(map(len, batches)) == 200 and all(batches)
    wanted = min(batch_tokens, (lengths + 2).sum())
    assert all(abs(sum(batch) + 2 * len(batch) - wanted) <= 32 + wanted / 20 for batch in batches)


def test_the_ends_count_when_an_epoch_is_cut():
    # With <s> and </s> these are 26 tokens, and the first four sequences come closest to half.
    assert batches_of([1, 1, 1, 1, 1, 1, 6], batch_tokens=13) == [[1, 1, 1, 1], [1, 1, 6]]
