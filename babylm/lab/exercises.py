"""Exercises: a copy of the project with one function's body left for the student to write.

The copy is made from the source as it stands, so the two cannot drift apart. Each exercise has
tests in tests/lab/exercises/.
"""

import ast
import shutil
import textwrap
from dataclasses import dataclass
from pathlib import Path

from babylm.files import is_inside
from babylm.messages import UserError, suggest
from babylm.source import PACKAGE


@dataclass(frozen=True)
class Exercise:
    file: str  # inside babylm/
    function: str  # or Class.method
    hint: str
    command: str = "python train.py"  # It runs the student's code on the demo.


EXERCISES = {
    "masking": Exercise(
        "data/masking.py",
        "mask_tokens",
        "enclose(sequences, tokenizer) gives the ids, [T], and the lengths, [N], with <s> and "
        "</s>. Select each token that can_be_hidden with probability settings.rate. If that "
        "selects nothing in an utterance, draw all of that utterance's tokens again. Draw only "
        "from rng. Then pass the indices of the selected tokens to hide(...), which is below.",
    ),
    "attention": Exercise(
        "model/transformer.py",
        "manual_attention",
        "mask[b, i, j] is true where token i may see token j, in every head. Give the other scores "
        "-inf before the softmax. Return the output, [B, H, L, E], and the weights, [B, H, L, L]. "
        "The output uses dropout(weights, rate, training=True).",
    ),
    "block": Exercise(
        "model/transformer.py",
        "Block.forward",
        "If there are neighbours, first add self.neighbours(self.attention_norm(x), batch) to x. "
        'Then come attention and the feed-forward layer. With config.norm == "pre", each is x + '
        "self.drop(layer(norm(x))), and otherwise norm(x + self.drop(layer(x))).",
    ),
    "schedule": Exercise(
        "training/optimizer.py",
        "Schedule.factor",
        "A warm-up of 4 steps gives 1/4, 2/4, 3/4 and 1. With self.decay, the 3 steps after it "
        "then get 3/3, 2/3 and 1/3. Without, they get 1.",
    ),
    "step": Exercise(
        "training/loop.py",
        "train_step",
        "For each objective, get examples(step, rng), with rng = generator(config.seed, "
        "stage.number, step, name). If it has negatives, draw_sample. Make a labelled_batch of "
        "each of distributed.micro_batches. Inside own_random_state, with a new seed for each "
        "micro-batch of each step, compute objective.logits, or sampled_logits if there is a "
        "sample. The loss is the cross-entropy, averaged over all the labels of the examples, and "
        "not only those of the micro-batch. Pass it, times the objective's weight(), to "
        "optimizer.backward. Call optimizer.step once, with the learning_rate_factor. Return a "
        "tensor of the unweighted losses, without their gradients.",
    ),
    "pll": Exercise(
        "evaluation/scoring.py",
        "pll",
        "ids has <s> and </s>, which are shown but never asked for. Return a Question for each "
        "other token: the ids with only that token replaced by tokenizer.mask, a list with its "
        "place, and a list with the token itself.",
        "python train.py && python evaluate.py pairs --scoring pll",
    ),
    "corruption": Exercise(
        "data/swaps.py",
        "swap_words",
        "The items of the text have one space between them. Swap two neighbours that differ, and "
        "are both words by is_word, though never n't. Make from one swap up to rate times the "
        "number of words, and move no word twice. Return None if no swap is possible. Draw only "
        "from rng.",
        "python train.py --set word_order.enabled=true",
    ),
    "trigram": Exercise(
        "lab/ngrams.py",
        "NGram._probabilities",
        "The formula is at the top of this file, and D is _DISCOUNT. With V = self._base, "
        "asked % V**n keeps an n-gram's last n tokens, and // V drops its last one. "
        "reversed(self._tables) goes from n = 1 upwards, each as (grams, counts, contexts, totals, "
        "kinds), which _look_up reads. Start from 1 / V. A context that was never heard leaves the "
        "probability as it was.",
    ),
}


PROJECT = PACKAGE.parent
_FILES = ("README.md", "LICENSE", "setup.py", "pyproject.toml", "train.py", "evaluate.py")
_FOLDERS = ("babylm", "tests", "docs", "experiments", "data/samples")
# These hold solutions, or edit the lines that are gone.
_LEFT_OUT = ("__pycache__", "extend.md", "test_docs.py", "test_solutions.py", "test_edits.py")


def make_exercise(name: str, folder: Path) -> None:
    if name not in EXERCISES:
        raise UserError(f"There is no exercise {name!r}. {suggest(name, EXERCISES)}")
    if not (PROJECT / "tests/lab/exercises").is_dir():
        raise UserError("Exercises are made from the project's folder. Run this command there.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not empty, and may hold someone's work. Choose another.")
    if any(is_inside(folder, PROJECT / part) for part in _FOLDERS):
        raise UserError(f"{folder} is inside what would be copied. Choose another place.")
    for part in _FOLDERS:
        shutil.copytree(PROJECT / part, folder / part, ignore=shutil.ignore_patterns(*_LEFT_OUT))
    for part in (*_FILES, "data/README.md"):
        shutil.copy(PROJECT / part, folder / part)

    exercise = EXERCISES[name]
    hint = textwrap.wrap(f"Hint: {exercise.hint}", 88, initial_indent="# ", subsequent_indent="# ")
    gap = f'raise NotImplementedError("Write {exercise.function}, in babylm/{exercise.file}.")'
    path = folder / "babylm" / exercise.file
    source = with_body(path.read_text("utf-8"), exercise.function, "\n".join([*hint, gap]))
    path.write_text(source, "utf-8")
    with (folder / "tests/lab/exercises" / f"test_{name}.py").open("a", encoding="utf-8") as tests:
        tests.write("\n\nimport pytest  # noqa\n\npytestmark = pytest.mark.exercise\n")


def with_body(source: str, function: str, body: str) -> str:
    """The source, with all that follows that function's docstring replaced."""
    node: ast.Module | ast.ClassDef | ast.FunctionDef = ast.parse(source)
    for name in function.split("."):
        definitions = (n for n in node.body if isinstance(n, ast.ClassDef | ast.FunctionDef))
        node = next(definition for definition in definitions if definition.name == name)
    docstring, last = node.body[0], node.body[-1]
    lines = source.splitlines(keepends=True)
    indented = textwrap.indent(body, " " * docstring.col_offset)
    return "".join([*lines[: docstring.end_lineno], indented, "\n", *lines[last.end_lineno :]])
