import random
import shutil
from pathlib import Path

import pytest
import torch
from helpers import SAMPLES, real, tiny_model, write

from babylm.evaluation import glue
from babylm.evaluation.finetune import Finetuning, encode, finetune
from babylm.evaluation.readers.glue import TASKS, read_glue
from babylm.messages import UserError
from babylm.runs.results import read_rows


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


def test_the_real_files_lose_no_row():
    counts = {"cola": 1043, "sst2": 872, "mrpc": 408, "qnli": 5463, "rte": 277, "wnli": 71}
    assert {name: len(read_glue(real("glue"), TASKS[name], "dev")) for name in counts} == counts
    assert len(read_glue(real("glue"), TASKS["mrpc"], "train")) == 3668


def test_a_pair_is_cut_longest_first(tokenizer):
    trained = tiny_model(tokenizer, {"model.max_tokens": 9})
    encoded = encode(trained, [(("dog " * 9, "cat cat"), 0), (("dog", "cat"), 1)])
    assert tokenizer.decode(encoded.sequences[0]) == "<s> dog dog dog</s></s> cat cat</s>"
    assert encoded.cut == 1


def test_fine_tuning_learns_a_planted_task_on_a_copy(tokenizer):
    trained, rng = tiny_model(tokenizer, {"model.init_std": 0.02}), random.Random(0)
    before, words = trained.model.encoder.tokens.weight.clone(), ["dog", "cat", "cow", "big", "a"]
    texts = [" ".join(rng.choices(words, k=4)) for _ in range(400)]
    examples = [((text,), int("dog" in text)) for text in texts]
    train, dev = encode(trained, examples[:300]), encode(trained, examples[300:])
    classifier = finetune(trained, train, Finetuning(epochs=5, learning_rate=5e-3), seed=0)
    assert (classifier.predict(dev.sequences) == dev.labels).mean() > 0.95
    assert torch.equal(before, trained.model.encoder.tokens.weight)


def test_finished_cells_are_kept(babylm, run, monkeypatch):
    command = ["evaluate", "glue", "--data", SAMPLES / "glue", "--set", "tasks=sst2", "--json"]
    first = babylm(*command)
    values = {row["metric"]: row["value"] for row in first.json() if row["subset"] == "sst2"}
    assert (values["majority"], values["constant"], values["train_rows"]) == (0.5, 1, 4)
    assert "1 of 1 cells are still to do: about" in first.err
    assert "the same label" in first.err
    said = babylm(*command, "--stage", "all").err
    assert "3 of 3 cells" in said and "reused (stage 3)" in said
    monkeypatch.setattr(glue, "finetune", lambda *arguments: pytest.fail("fine-tuned again"))
    assert babylm(*command).json() == first.json()


def test_a_score_on_edited_files_replaces_the_stale_one(babylm, run):
    folder = shutil.copytree(SAMPLES / "glue", "mine")
    command = ["evaluate", "glue", "--data", folder, "--set", "tasks=sst2"]
    babylm(*command)
    write(Path(folder, "SST-2/dev.tsv"), "sentence\tlabel\na\t1\nb\t1\nc\t1\n")
    babylm(*command)
    rows = [row for row in read_rows(run / "results", "glue") if row["metric"] == "majority"]
    found = [(row["subset"], row["value"], row.get("mean_of", "")) for row in rows]
    assert found == [("sst2", 1, ""), ("all", 1, "sst2")]
