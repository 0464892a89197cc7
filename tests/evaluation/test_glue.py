import random

import pytest
import torch
from helpers import tiny_model, write
from torch.optim.optimizer import register_optimizer_step_pre_hook

from babylm.evaluation.glue import TASKS, Finetuning, encode, finetune, read_glue
from babylm.messages import UserError


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("cola", 'x\t1\t\t"Open quote\ny\t0\t*\tb\n', [(('"Open quote',), 1), (("b",), 0)]),
        ("mrpc", "\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n1\t7\t8\ta\tb\n", None),
        ("rte", "index\tsentence1\tsentence2\tlabel\n0\ta\tb\tnot_entailment\n", None),
    ],
)
def test_each_files_quirk(tmp_path, name, text, expected):
    write(tmp_path / TASKS[name].folder / "dev.tsv", text)
    assert read_glue(tmp_path, TASKS[name], "dev") == (expected or [(("a", "b"), 1)])


def test_a_short_row_is_reported_by_line(tmp_path):
    write(tmp_path / "SST-2/dev.tsv", "sentence\tlabel\na\t1\nb\n")
    with pytest.raises(UserError, match="line 3 has 1 cells"):
        read_glue(tmp_path, TASKS["sst2"], "dev")


def test_a_pair_is_cut_longest_first(tokenizer):
    trained = tiny_model(tokenizer, {"model.max_tokens": 9})
    encoded = encode(trained, [(("dog " * 9, "cat cat"), 0), (("dog", "cat"), 1)])
    assert tokenizer.decode(encoded.sequences[0]) == "<s> dog dog dog</s></s> cat cat</s>"
    assert encoded.cut == 1


@pytest.mark.parametrize("next_token_share", [0, 1])
def test_fine_tuning_learns_a_planted_task_on_a_copy(tokenizer, next_token_share):
    changes = {"model.init_std": 0.02, "next_token.share": next_token_share}
    trained, rng = tiny_model(tokenizer, changes), random.Random(0)
    before, words = trained.model.encoder.tokens.weight.clone(), ["dog", "cat", "cow", "big", "a"]
    texts = [" ".join(rng.choices(words, k=4)) for _ in range(400)]
    examples = [((text,), int("dog" in text)) for text in texts]
    train, dev = encode(trained, examples[:300]), encode(trained, examples[300:])
    classifier = finetune(trained, train, Finetuning(epochs=5, learning_rate=5e-3), seed=0)
    assert (classifier.predict(dev.sequences) == dev.labels).mean() > 0.95
    assert torch.equal(before, trained.model.encoder.tokens.weight)


def test_fine_tuning_follows_its_schedule(tokenizer):
    trained, rates = tiny_model(tokenizer), []
    data = encode(trained, [(("dog",), 1), (("cat",), 0)] * 2)
    with register_optimizer_step_pre_hook(
        lambda adam, *_: rates.append(adam.param_groups[0]["lr"])
    ):
        finetune(
            trained, data, Finetuning(epochs=2, batch_size=2, learning_rate=0.1, warmup=2), seed=0
        )
    assert rates == pytest.approx([0.05, 0.1, 0.1, 0.05])
