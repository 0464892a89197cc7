"""What a student reads is what runs: an edit to a core function changes training and scoring."""

import json
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT, SAMPLES, TINY, tiny_flags, write

from babylm.runs.folder import Run

pytestmark = pytest.mark.slow
MODEL = "model/transformer.py"
EDITS = {  # the file, its text, and the student's
    "Rotary": ("model/variants.py", "points * turns", "points * turns * turns"),
    "swiglu": ("model/variants.py", "F.silu(gate) * value", "F.relu(gate) * value"),
    "manual_attention": (MODEL, "(scores + penalty", "(3 * scores + penalty"),
    "Block.forward": (MODEL, "        return x\n", "        return x.tanh()\n"),
    "Encoder.forward": (MODEL, "return self.final_norm(x)", "return self.final_norm(x).relu()"),
    "Model.forward": (MODEL, "(x[batch.keep], table,", "(x[batch.keep], 2 * table,"),
    "make_batch": ("model/batch.py", "in_rows(position,", "in_rows(position // 2,"),
}
TRAINING_EDITS = {
    "labelled_batch": (
        "model/batch.py",
        "examples.labels[keep]",
        "examples.labels[keep][::-1] + 0",
    ),
    "Objective.logits": ("training/objectives.py", "return model(batch)", "return -model(batch)"),
    "Stage.batch": (
        "data/stages.py",
        "self.batch_rows(step, config))",
        "self.batch_rows(step, config)[1:])",
    ),
}
SCORING_EDITS = {
    "scoring": ("evaluation/scoring.py", "tokenizer.bos, *ids", "tokenizer.eos, *ids"),
    "text_surprisals": ("evaluation/scoring.py", "nats.sum() for", "nats.mean() for"),
}
# For each kind of recipe and each precision: the trained weights, and the untrained model's score.
PROBE = """
import json, sys, babylm.cli.train
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.trained import weights_name
babylm.cli.train._write_report = lambda run: None
found = {}
for recipe in ("demo", "age-ordered", "quick", "lab"):
    for precision in ("float32", "bfloat16"):
        name, changes = f"{recipe}-{precision}", json.loads(sys.argv[1])
        changes["training.precision"] = precision
        if recipe == "lab":
            del changes["training.batch_size"]
        untrained = babylm.train(recipe, run_dir=name, settings=changes, max_steps=2, device="cpu")
        assert untrained.stage == 0
        weights = weights_name(Checkpoint.load(untrained.run.path / "last.pt"))
        found[name] = weights, untrained.surprisal("the dog is big .")[0]
print(json.dumps(found))
"""


def edited_copy(folder, edit=None):
    shutil.copytree(ROOT / "babylm", folder / "babylm", dirs_exist_ok=True)
    if edit:
        path, before, after = folder / "babylm" / edit[0], *edit[1:]
        source = path.read_text(encoding="utf-8")
        assert source.count(before) == 1, before
        path.write_text(source.replace(before, after), encoding="utf-8")
    return folder


def python(folder, *arguments, status=0):
    """Python, run from the folder, imports the copy of babylm that is there."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stderr
    return done


def probe(folder, corpus, edit=None):
    kept = ("model.", "data.", "training.batch_size", "training.quick_pairs")
    changes = {key: value for key, value in TINY.items() if key.startswith(kept)}
    changes |= {"model.positions": "rotary", "model.activation": "swiglu", "model.init_std": 0.3}
    changes |= {"data.corpus": str(corpus), "training.passes": 9, "training.validation_limit": 2}
    done = python(edited_copy(folder, edit), "-c", PROBE, json.dumps(changes))
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def unedited(tmp_path_factory, corpus):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BABYLM_DATA", str(tmp_path_factory.mktemp("data")))
        return probe(tmp_path_factory.mktemp("unedited"), corpus)


@pytest.mark.parametrize("name", [*EDITS, *TRAINING_EDITS, *SCORING_EDITS])
def test_an_edit_moves_the_weights_and_the_scores(tmp_path, corpus, unedited, name):
    edited = probe(tmp_path, corpus, (EDITS | TRAINING_EDITS | SCORING_EDITS)[name])
    assert len(edited) == 8
    for recipe, (weights, score) in edited.items():
        assert (weights != unedited[recipe][0]) == (name not in SCORING_EDITS), recipe
        assert (abs(score - unedited[recipe][1]) > 1e-3) == (name not in TRAINING_EDITS), recipe


def test_a_run_checks_what_the_code_does_and_keeps_its_own(tmp_path, corpus):
    pytest.importorskip("safetensors")

    def command(*arguments, status=0):
        return python(tmp_path, "-m", "babylm", *arguments, "--run-dir", "r", status=status).stderr

    score = ["evaluate", "pairs", "--limit", 2, "--stage", 1]
    edited_copy(tmp_path)
    command("train", *tiny_flags(corpus), "--stage", 1)
    command(*score)
    assert "reused" in command(*score)

    edited_copy(tmp_path, (MODEL, "/ math.sqrt(q.size(-1))", "* q.size(-1) ** -0.5"))
    assert "reused" not in command(*score)

    edited_copy(tmp_path, EDITS["manual_attention"])
    assert "--edited" in command(*score, status=2)
    command("evaluate", "export", "--edited")  # RoBERTa's code would not have the edit.
    copied = (tmp_path / "r/export-stage-1/model_transformer.py").read_text("utf-8")
    assert EDITS["manual_attention"][2] in copied
    shutil.unpack_archive(tmp_path / "r/code.zip", tmp_path / "old")
    python(tmp_path / "old", "-m", "babylm", "train", "--resume", "--run-dir", "../r")


def test_the_rows_of_an_edit_to_the_scoring_go_when_it_is_undone(tmp_path, corpus):
    def command(*arguments):
        return python(tmp_path, "-m", "babylm", *arguments, "--run-dir", "r").stderr

    score = ["evaluate", "pairs", "--limit", 3, "--stage", 1]
    edited_copy(tmp_path)
    command("train", *tiny_flags(corpus), "--stage", 1)
    command(*score)
    before = (tmp_path / "r/results/pairs.csv").read_bytes()

    edited_copy(tmp_path, ("evaluation/scoring.py", "good < bad", "good > bad"))
    assert "reused" not in command(*score)
    edited_copy(tmp_path)
    assert "reused" not in command(*score)
    assert (tmp_path / "r/results/pairs.csv").read_bytes() == before


NOTEBOOK = """
import pathlib, sys
from babylm.cli.main import main
from babylm.data import corpus
path = pathlib.Path("babylm/data/read_text.py")
path.write_text(path.read_text().replace("[line.strip() for", "[line.strip() + ' !' for"))
main(sys.argv[1:])
"""


def test_a_notebook_that_runs_an_old_reader_leaves_nothing_in_the_cache(tmp_path):
    (tmp_path / "age_0.txt").write_text("the dog")
    inspect = ["data", "inspect", "age_0.txt", "--text"]
    assert python(edited_copy(tmp_path), "-c", NOTEBOOK, *inspect).stdout == "1\tthe dog\n"
    assert python(tmp_path, "-m", "babylm", *inspect).stdout == "1\tthe dog !\n"


def test_the_core_stands_without_the_lab_and_the_upgrades(tmp_path, corpus):
    edited_copy(tmp_path)
    for part in ("lab", "upgrade"):
        shutil.rmtree(tmp_path / "babylm" / part)
    for script in ("train.py", "evaluate.py"):
        shutil.copy(ROOT / script, tmp_path)
    write(tmp_path / "data-home/zorro/one.txt", "a dogs .\na dog .\n")
    flags = tiny_flags(corpus, {"training.quick_pairs": 5, "word_order.enabled": True})
    python(tmp_path, "train.py", *flags, "--stage", 2)
    assert "zorro, holistic" in python(tmp_path, "train.py", "--stage", 3, "--resume").stdout
    glue = ["glue", "--data", SAMPLES / "glue", "--set", "tasks=sst2"]
    tasks = [["zorro"], ["perplexity"], ["function-words"], ["attention"], ["embeddings"], glue]
    for task in [*tasks, ["word-order", "--set", "lengths=4,5"]]:
        assert "stage 3" in python(tmp_path, "evaluate.py", *task, "--stage", 3).stdout
    assert "report.html" in python(tmp_path, "evaluate.py", "report").stdout
    assert "babylm/lab/" in python(tmp_path, "-m", "babylm", "study", "s", status=2).stderr
    old = ROOT / "tests/upgrade/stored/lab-run/stage-1.pt"
    assert "upgrade/" in python(tmp_path, "evaluate.py", "zorro", "--model", old, status=2).stderr


def test_a_study_can_be_trained_again_after_an_edit_to_the_tokenizer(tmp_path, corpus):
    study = ["-m", "babylm", "study", "s"]
    asked = [*tiny_flags(corpus, {"data.tokenizer": "stems"}), "--condition", "a", "--seeds", 1]
    python(edited_copy(tmp_path), *study, *asked, "--task", "perplexity", "--stage", 1)
    edited_copy(tmp_path, ("data/stems.py", "WHOLE_WORDS = 200", "WHOLE_WORDS = 1"))
    said = python(tmp_path, *study, "--seeds", 2, status=2).stderr
    assert "its text changed" in said and "--retrain" in said
    python(tmp_path, *study, "--retrain")
    assert len(list((tmp_path / "s/set-aside").iterdir())) == 1
    assert "--retrain" not in python(tmp_path, *study).stderr


HEARD = """
from babylm.config import Config, DataConfig
from babylm.data.prepare import make_text
from babylm.data.tokens import texts_of
for kind in ("train", "stems"):
    data = make_text(Config(data=DataConfig(corpus="synthetic", tokenizer=kind)))
    print(*texts_of(data.tokenizer, data.stages[1].train.utterances), *data.about["notes"],
    sep="\\n")
"""


def test_a_rule_of_the_normal_form_may_join_words(tmp_path):
    assert "the dog " in python(edited_copy(tmp_path), "-c", HEARD).stdout
    rule = 'RULES = [\n    ("the dog ", "fido "),\n'
    edited_copy(tmp_path, ("data/normal_form.py", "RULES = [\n", rule))
    heard = python(tmp_path, "-c", HEARD).stdout
    assert "the dog " not in heard and "fido " in heard and "Warning" not in heard


def test_a_slip_in_the_next_tokens_does_not_move_the_validation(tmp_path, corpus):
    def perplexities(name, edit):
        flags = [*tiny_flags(corpus, {"next_token.share": 1}), "--run-dir", name, "--stage", 1]
        python(edited_copy(tmp_path, edit), "-m", "babylm", "train", *flags)
        return [row["perplexity"] for row in Run(tmp_path / name).metrics() if "perplexity" in row]

    usual = perplexities("usual", None)
    untrained, trained = perplexities("slip", ("data/masking.py", "np.roll(ids, -1)", "ids.copy()"))
    assert untrained == usual[0] and trained["1"] > usual[1]["1"]
