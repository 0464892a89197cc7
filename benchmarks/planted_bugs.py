"""Do the tests notice a bug? Plant each of these in a copy of the code, and run that file's tests.

python benchmarks/planted_bugs.py [NUMBER...]
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
BUGS = {  # for each file, the right text and the wrong text
    "config.py": [("values[min(stage, len(values)) - 1]", "values[min(stage, len(values) - 1)]")],
    "data/tokenizer.py": [
        ("encode_special_tokens = True", "encode_special_tokens = False"),
        ("    bpe.normalizer = NORMALIZER\n", ""),
        ("token[0] == SPACE or", "token[-1] == SPACE or"),
    ],
    "data/sequences.py": [
        ("tokenizer.bos, tokenizer.eos)", "tokenizer.eos, tokenizer.bos)"),
        ("math.ceil(len(lengths)", "math.floor(len(lengths)"),
        ("tokens = (lengths + ENDS).cumsum()", "tokens = lengths.cumsum()"),
    ],
    "data/stages.py": [
        ('months, side="right")', 'months, side="left")'),
        ("train_fractions, number)", "train_fractions, 1)"),
        ("stage.number, epoch, ", "stage.number, "),
        ("config.seed, stage.number, epoch", "stage.number, epoch"),
        ('generator(config.seed, "line")', 'generator("line")'),
        ("validation=split(number, VALIDATION)", "validation=split(number, TRAIN)"),
        ("sum(steps[:index])", "sum(steps[: index + 1])"),
        ("end = word_starts[-1]", "end = word_starts[0]"),
    ],
    "data/masking.py": [
        ("while settings.rate", "if settings.rate"),
        ("labels[selected] = ids[selected]", "labels = ids.copy()"),
        ("rng.integers(1, len(circle)", "rng.integers(0, len(circle)"),
        ("np.roll(ids, -1)", "np.roll(ids, 1)"),
    ],
    "data/swaps.py": [
        ("left != right and ", ""),
        ("moved |= {place, place + 1}", "moved |= {place}"),
    ],
    "model/batch.py": [
        ("mask.tril() if", "mask.tril(1) if"),
        ("padding=-1)", "padding=0)"),
        ("device, examples.causal)", "device)"),
        (", constant_values=IGNORE", ""),
    ],
    "model/transformer.py": [
        (" / math.sqrt(q.size(-1))", ""),
        ("(scores + penalty[:, None])", "scores"),
        ("self.config.dropout if self.training else 0.0", "0.0"),
        ("x + self.drop(self.feed_forward(x))", "x + self.feed_forward(x)"),
        ("F.gelu(self.dense(x))", "self.dense(x)"),
        ("x + self.positions(", "x - self.positions("),
        ("dropout(self.norm(x), self.config.dropout, self.training)", "self.norm(x)"),
        ("self.encoder.tokens(), self.order_layer)", "self.encoder.tokens())"),
        ("(x[batch.keep], table,", "(x[batch.keep], table.detach(),"),
        ("derive_seed(seed, name)", "seed"),
    ],
    "model/variants.py": [("points * turns", "points / turns")],
    "training/objectives.py": [
        ("= np.array(is_error)[fits]", "= ~np.array(is_error)[fits]"),
        ("self.stage.batch(step,", "self.stage.batch(0,"),
        ("self.stage.train\n", "self.stage.validation\n"),
        ("corrupt(text, rng, settings.swap_rate)", "corrupt(text, rng, 0.0)"),
    ],
    "training/optimizer.py": [
        ("(step + 1) / self.warmup", "step / self.warmup"),
        ("schedule.factor(start + step)", "schedule.factor(step)"),
        ("optimizer.zero_grad()", "pass"),
        ("self.settings.clip, norm", "1e9, norm"),
        ("eps=settings.adam_epsilon, ", ""),
    ],
    "training/loop.py": [
        ("stage.number, step, name, number)", "stage.number, name, number)"),
        ("stage.number, step, name, number)", "stage.number, step, name)"),
        ("generator(config.seed, stage.number, step,", "generator(config.seed, stage.number, 0,"),
        ("objective.weight() * loss", "loss"),
        (" / label_count", " / len(examples.ids)"),
        ("    model.train()\n", ""),
        ("range(first_step, stage.steps)", "range(stage.steps)"),
    ],
    "evaluation/scoring.py": [
        ("1), ids[1:]", "1), ids[:-1]"),
        ("good < bad", "good > bad"),
        ("nats.sum() for", "nats.mean() for"),
        ("place + 1 if q.causal else place", "place"),
        ("    model.eval()\n", ""),
    ],
    "evaluation/glue.py": [
        ("peak_rate * schedule.factor(step)", "peak_rate"),
        ("(1 if self._causal else lengths)", "lengths"),
    ],
}

with tempfile.TemporaryDirectory() as folder:
    for part in ("babylm", "tests", "data/samples"):
        shutil.copytree(ROOT / part, Path(folder, part), ignore=shutil.ignore_patterns("*.pyc"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    bugs = [(Path(name), *bug) for name, own in BUGS.items() for bug in own]
    for number, (name, right, wrong) in enumerate(bugs, 1):
        if sys.argv[1:] and str(number) not in sys.argv[1:]:
            continue
        source = (path := Path(folder, "babylm", name)).read_text(encoding="utf-8")
        assert source.count(right) == 1, (name, right)
        path.write_text(source.replace(right, wrong), encoding="utf-8")
        tests = Path("tests", name.with_stem(f"test_{name.stem}"))
        command = [sys.executable, "-B", "-m", "pytest", "-x", tests]
        failed = subprocess.run(command, cwd=folder, capture_output=True).returncode == 1
        path.write_text(source, encoding="utf-8")
        print(number, "caught" if failed else "SURVIVED", f"{name}: {right.strip()}", flush=True)
