"""Each exercise's tests accept another correct solution, and refuse two plausible wrong ones."""

# ruff: noqa: E501

import ast
import runpy
import subprocess
import sys
import textwrap
import zipfile
from functools import reduce
from importlib import import_module
from unittest.mock import patch

import pytest
from helpers import ROOT, tiny_flags

from babylm.evaluation.request import BASELINES
from babylm.lab.exercises import EXERCISES, with_body

# A solution, and two mistakes in it: its own text, and what a student might write instead.
SOLUTIONS = {
    "masking": (
        """
        ids, lengths = enclose(sequences, tokenizer)
        selected = []
        for start, length in zip(lengths.cumsum() - lengths, lengths):
            places = [p for p in range(start + 1, start + length - 1) if ids[p] != tokenizer.unk]
            chosen = []
            while places and not chosen:
                chosen = [p for p in places if rng.random() < settings.rate]
            selected += chosen
        return hide(ids, lengths, np.array(selected, int), tokenizer, settings, rng)
        """,
        ("while places and not chosen", "if places"),
        ("start + 1, start + length - 1", "start, start + length"),
    ),
    "attention": (
        """
        scores = torch.einsum("bhie,bhje->bhij", q, k) * q.shape[-1] ** -0.5
        weights = scores.masked_fill(~mask.unsqueeze(1), -1e9).softmax(-1)
        return F.dropout(weights, rate) @ v, weights
        """,
        (" * q.shape[-1] ** -0.5", ""),
        ("-1e9", "0"),
    ),
    "block": (
        """
        if self.neighbours:
            x = x + self.neighbours(self.attention_norm(x), batch)
        def attend(y):
            return self.attention(y, batch)
        for layer, norm in ((attend, self.attention_norm), (self.feed_forward, self.feed_forward_norm)):
            if self.config.norm == "pre":
                x = x + self.drop(layer(norm(x)))
            else:
                x = norm(x + self.drop(layer(x)))
        return x
        """,
        ("x = x + self.drop(layer(norm(x)))", "x = norm(x) + self.drop(layer(norm(x)))"),
        ("norm(x + self.drop(layer(x)))", "norm(x + layer(x))"),
    ),
    "schedule": (
        """
        rising = (step + 1) / max(1, self.warmup)
        falling = (self.steps - step) / (self.steps - self.warmup)
        return min(1, rising, falling if self.decay else 1)
        """,
        ("step + 1", "step"),
        ("(self.steps - self.warmup)", "self.steps"),
    ),
    "step": (
        """
        means = []
        for name, objective in objectives.items():
            rng = generator(config.seed, stage.number, step, name)
            examples = objective.examples(step, rng)
            sample = draw_sample(examples, objective, rng) if objective.negatives else None
            parts = distributed.micro_batches(examples, config.training.accumulate)
            batches = [labelled_batch(part, optimizer.hardware.device) for _, part in parts]
            pairs = [
                sampled_logits(model, objective, b, t, sample) if sample else (objective.logits(model, b), t)
                for b, t in batches
            ]
            each = [F.cross_entropy(*pair, reduction="none") for pair in pairs]
            means.append(torch.cat(each).sum() / max(1, (examples.labels != IGNORE).sum()))
        optimizer.backward(sum(o.weight() * mean for o, mean in zip(objectives.values(), means)))
        optimizer.step(learning_rate_factor(stage, step, config.training))
        return torch.stack(means).detach()
        """,
        ("o.weight() * mean", "mean"),
        (
            "torch.cat(each).sum() / max(1, (examples.labels != IGNORE).sum())",
            "sum(e.mean() for e in each) / len(each)",
        ),
    ),
    "pll": (
        """
        return [
            Question([tokenizer.mask if n == place else t for n, t in enumerate(ids)], (place,), (token,))
            for place, token in list(enumerate(ids))[1:-1]
        ]
        """,
        ("[1:-1]", "[1:]"),
        ("n == place", "t == token"),
    ),
    "corruption": (
        """
        items, original = text.split(), text.split()
        free = [is_word(item) and item != "n't" for item in items]
        for _ in range(1 + rng.integers(max(1, int(rate * sum(free))))):
            places = [p for p in range(len(items) - 1) if free[p] and free[p + 1] and items[p] != items[p + 1]]
            if places:
                p = rng.choice(places)
                items[p : p + 2] = items[p + 1], items[p]
                free[p] = free[p + 1] = False
        return " ".join(items) if items != original else None
        """,
        ("free[p] = free[p + 1] = False", "pass"),
        ("is_word(item) and ", ""),
    ),
    "trigram": (
        """
        def p(n):
            if n == 0:
                return np.full(len(asked), 1 / self._base)
            grams, counts, contexts, totals, kinds = self._tables[-n]
            context, _ = np.divmod(asked % self._base**n, self._base)
            total = _look_up(contexts, totals, context)
            own = np.maximum(_look_up(grams, counts, asked % self._base**n) - _DISCOUNT, 0)
            weight = np.where(total > 0, _DISCOUNT * _look_up(contexts, kinds, context), 1)
            return (own + weight * p(n - 1)) / np.maximum(total, 1)
        return p(self.order)
        """,
        (" - _DISCOUNT, 0)", ", 0)"),
        (" * _look_up(contexts, kinds, context)", ""),
    ),
}


def failures(name, body, monkeypatch):
    """The messages of the exercise's tests that fail, with this body in its function."""
    exercise = EXERCISES[name]
    module = import_module("babylm." + exercise.file.removesuffix(".py").replace("/", "."))
    source = (ROOT / "babylm" / exercise.file).read_text(encoding="utf-8")
    edited = {"__name__": module.__name__}
    with patch.dict(BASELINES):  # Running ngrams.py again would register this body for good.
        exec(with_body(source, exercise.function, textwrap.dedent(body).strip()), edited)
    first, *rest = exercise.function.split(".")
    real, written = (reduce(getattr, rest, names[first]) for names in (vars(module), edited))
    monkeypatch.setattr(real, "__code__", written.__code__)
    messages = []
    for key, test in runpy.run_path(ROOT / f"tests/lab/exercises/test_{name}.py").items():
        try:
            if key.startswith("test_"):
                test()
        except AssertionError as error:
            messages.append(str(error))
    return messages


@pytest.mark.parametrize("name", EXERCISES)
def test_another_solution_passes_and_mistakes_are_explained(name, monkeypatch):
    solution, *mistakes = SOLUTIONS[name]
    assert failures(name, solution, monkeypatch) == []
    for right, wrong in mistakes:
        assert right in solution
        messages = failures(name, solution.replace(right, wrong), monkeypatch)
        assert messages and all(len(message) > 20 for message in messages), wrong


@pytest.mark.parametrize("name", EXERCISES)
def test_a_copy_lacks_only_that_body(babylm, tmp_path, name):
    babylm("exercise", name, "copy")
    exercise = EXERCISES[name]
    real, gap = (
        (home / "babylm" / exercise.file).read_text("utf-8") for home in (ROOT, tmp_path / "copy")
    )
    assert "# Hint: " in gap and ast.parse(gap)
    assert with_body(gap, exercise.function, "pass") == with_body(real, exercise.function, "pass")
    assert "not empty" in babylm("exercise", name, "copy", status=2).err


@pytest.mark.slow
def test_a_student_fails_then_passes_then_trains(babylm, corpus, tmp_path):
    def python(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd="copy", capture_output=True, encoding="utf-8")

    babylm("exercise", "attention", "copy")
    printed = python("-m", "pytest", "-m", "exercise").stdout
    assert "3 failed" in printed and "Write manual_attention" in printed
    path = tmp_path / "copy/babylm/model/transformer.py"
    solution = textwrap.dedent(SOLUTIONS["attention"][0]).strip()
    path.write_text(with_body(path.read_text("utf-8"), "manual_attention", solution), "utf-8")
    assert "3 passed" in python("-m", "pytest", "-m", "exercise").stdout
    assert python("train.py", *tiny_flags(corpus), "--stage", 1).returncode == 0
    with zipfile.ZipFile(tmp_path / "copy/runs/age-ordered/code.zip") as kept:
        assert b"einsum" in kept.read("babylm/model/transformer.py")
