"""Do the tests notice a bug? Plant each of these in a copy of the core, and run its tests."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODEL, STEP = "model/test_transformer.py", "training/test_train_step.py"
BUGS = [  # the file, the right text, the wrong text, and the tests that should notice
    ("model/transformer.py", " / math.sqrt(q.size(-1))", "", "model/test_attention.py"),
    ("model/transformer.py", "(scores + penalty[:, None])", "scores", "model/test_attention.py"),
    ("model/transformer.py", "points * turns", "points / turns", "model/test_attention.py"),
    ("model/transformer.py", "F.silu(gate) * value", "F.silu(value) * gate", MODEL),
    ("model/transformer.py", "F.gelu(self.dense(x))", "self.dense(x)", MODEL),
    ("model/transformer.py", "x + self.positions(", "x - self.positions(", MODEL),
    ("model/transformer.py", "(batch.positions > 0)", "(batch.positions >= 0)", MODEL),
    (
        "model/transformer.py",
        "self.config.dropout if self.training else 0.0",
        "0.0",
        "model/test_attention.py",
    ),
    ("model/batch.py", "sentence.tril()", "sentence.tril(1)", MODEL),
    ("model/batch.py", "device, examples.causal)", "device)", "training/test_objectives.py"),
    ("data/masking.py", "np.roll(ids, -1)", "np.roll(ids, 1)", "training/test_objectives.py"),
    ("data/masking.py", "front[~special[front]]", "front", "data/test_masking.py"),
    ("data/masking.py", "< wanted[sequence]", "<= wanted[sequence]", "data/test_masking.py"),
    ("data/batches.py", "number, current_pass, ", "number, ", "training/test_objectives.py"),
    ("training/loop.py", "objective.weight() * loss", "loss", STEP),
    ("training/loop.py", " / labels", " / len(examples.ids)", STEP),
    ("training/optimizer.py", "optimizer.zero_grad()", "pass", "training/test_optimizer.py"),
    (
        "training/optimizer.py",
        "self.settings.clip, norm",
        "1e9, norm",
        "training/test_optimizer.py",
    ),
    ("evaluation/scoring.py", "1), ids[1:]", "1), ids[:-1]", "evaluation/test_scoring.py"),
    ("evaluation/scoring.py", "good < bad", "good > bad", "evaluation/test_pairs.py"),
]

with tempfile.TemporaryDirectory() as folder:
    for part in ("babylm", "tests", "data/samples"):
        shutil.copytree(ROOT / part, Path(folder, part), ignore=shutil.ignore_patterns("*.pyc"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    for number, (name, right, wrong, tests) in enumerate(BUGS, 1):
        if sys.argv[1:] and str(number) not in sys.argv[1:]:
            continue
        source = (path := Path(folder, "babylm", name)).read_text(encoding="utf-8")
        assert right in source, (name, right)
        path.write_text(source.replace(right, wrong, 1), encoding="utf-8")
        command = [sys.executable, "-B", "-m", "pytest", "-x", f"tests/{tests}"]
        failed = subprocess.run(command, cwd=folder, capture_output=True).returncode == 1
        path.write_text(source, encoding="utf-8")
        print(number, "caught" if failed else "SURVIVED", f"{name}: {right}", flush=True)
