from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import SAMPLES, tiny_model, write

from babylm.data.tokens import word_id
from babylm.evaluation.inspection import align, embeddings, read_groups
from babylm.evaluation.request import Request


def test_alignment_undoes_a_rotation_and_a_reflection():
    points = np.random.default_rng(0).normal(size=(9, 2))
    np.testing.assert_allclose(align(points @ [[0.6, 0.8], [0.8, -0.6]], points), points)


def test_planted_groups_score_1(tokenizer):
    trained, path = tiny_model(tokenizer), str(SAMPLES / "groups.csv")
    request = replace(Request.of(trained), data=path)
    assert next(embeddings(request)).rows[-2]["value"] < 0.3
    for size, (word, group) in enumerate(read_groups(path), 1):
        vector = size * torch.eye(16)[int(group == "animals")]
        trained.model.encoder.tokens.weight.data[word_id(tokenizer, word)] = vector
    assert next(embeddings(request)).rows[-2]["value"] == pytest.approx(1)


def test_a_group_typed_in_two_ways_is_one_group(tmp_path):
    path = write(tmp_path / "groups.csv", "word,group\nmilk,Food\nsoup,food\n")
    assert read_groups(str(path)) == [("milk", "Food"), ("soup", "Food")]
