"""Shah's paper: how does a model's grammar grow, if it hears speech one year of age at a time?

This makes his four figures of results, with their tables, and then sets each of his findings beside
ours. There are three sizes:

    paper    his own recipe
    laptop   `quick`, a smaller masked model with his tokenizer. For a next-token model, add
             --recipe lab.
    tiny     only shows what the output looks like. A toy grammar stands in for all the data.

His findings are in words, so the ranges that count as agreeing are ours. "Mastered" is over 80%,
as he has it, and "the same" is within 3 points. His own numbers meet every range. For that,
"subject-verb agreement" has to mean its two paradigms of questions, since he has about 60% on the
other two.
"""

import math
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import babylm
from babylm import Finding, Scores, scores_table

ALL_AGES_AT_ONCE = {"data.age_edges": "0,6"}
SIZES = {
    "tiny": {
        "cost": "about a minute, offline",
        "recipe": "demo",
        "corpus": "synthetic",
        "seeds": 2,
        "settings": {  # With these, the model learns in a few seconds.
            "data.train_words": 30_000,
            "next_token.share": 1,
            "model.neighbours": True,
            "training.passes": 3,
            "training.optimizer": "muon",
            "training.learning_rate": 0.01,
        },
        "conditions": {"ordered": {}, "agnostic": ALL_AGES_AT_ONCE},
        "task_limits": {"pairs": 20, "glue": 48},
        "task_options": {"glue": {"tasks": "cola", "epochs": 1, "learning_rate": 1e-3}},
    },
    "laptop": {
        "cost": "about 100 minutes of one core, with GLUE",
        "recipe": "quick",
        "corpus": "aochildes",
        "seeds": 5,
        "conditions": {"ordered": {}, "agnostic": ALL_AGES_AT_ONCE},
        # From 1,000 rows no model beats the majority label, so two tasks get 8,000 each.
        "task_limits": {"zorro": 200, "glue": 8000},
        "task_options": {
            "glue": {"tasks": "sst2,qqp", "epochs": 2, "learning_rate": 5e-4, "warmup": 0.1}
        },
    },
    "paper": {
        "cost": "two days of one core to train, and weeks for GLUE, so it needs a GPU",
        "recipe": "age-ordered",
        "corpus": "aochildes",
        "seeds": 1,
        "conditions": {"ordered": {}, "agnostic": {"recipe": "age-agnostic"}},
    },
}
LINKS = {  # The sentences of Figure 5 are ours. In each, the two words at these places are linked.
    "this little dog can run so fast .": (0, 2),
    "is that red ball for you ?": (1, 3),
    "you can eat your cookie after lunch .": (2, 4),
    "do you want a green cup now ?": (3, 5),
    "now we are gonna read the book .": (4, 6),
}
ABOVE_ZERO, BELOW_ZERO, THE_SAME = (0, math.inf), (-math.inf, 0), (-3, 3)
MASTERED, NOT_MASTERED = (80, math.inf), (-math.inf, 80)
NO_GAIN = {"untrained": np.zeros(1)}  # A model that never trains is the same at every age.
PHENOMENA = [  # how the names of its paradigms begin, the age, and what he found there
    ("agreement_determiner_noun", 3, MASTERED),
    ("agreement_subject_verb-in_", 3, MASTERED),
    ("filler-gap", 3, MASTERED),
    ("quantifiers-existential", 3, MASTERED),
    ("argument_structure-swapped", 1, MASTERED),
    ("case-subjective_pronoun", 1, MASTERED),
    ("local_attractor", 1, MASTERED),
    ("anaphor_agreement", 5, NOT_MASTERED),
    ("irregular", 5, NOT_MASTERED),
    ("ellipsis", 5, NOT_MASTERED),
]


Score = Callable[[str, int], Any]  # from the start of some paradigms' names, and an age


def grammar(scores: Scores, baselines: dict[str, Scores], task: str) -> list[Finding]:
    """Figure 3."""
    paradigms = [name for name in scores.subsets(task) if not name.startswith("category:")]
    ages, published = scores.stages("ordered"), babylm.published_zorro()

    def ours(start: str, age: int, source: Scores = scores) -> np.ndarray:
        found = [source.of("ordered", task, age, p) for p in paradigms if p.startswith(start)]
        return np.mean(found or [[math.nan]], axis=0)

    def as_published(start: str, column: str) -> float:
        known = [p for p in paradigms if p.startswith(start) and task == "zorro" and p in published]
        return float(np.mean([published[p].get(column, math.nan) for p in known] or math.nan))

    def his(start: str, age: int) -> float:
        return as_published(start, f"shah_age_{age}")

    rows = [
        [
            name,
            *((ours(name, age).mean(), his(name, age)) for age in ages),
            scores.of("agnostic", task, 1, name).mean(),
        ]
        for name in sorted(paradigms, key=lambda name: name != "all")
    ]
    print("\nFigure 3. Accuracy on minimal pairs by age, in percent. Shah's is in parentheses.")
    print(scores_table(["paradigm", *ages, "age-agnostic"], rows))

    def finding(claim: str, what: str, between: tuple, measure: Callable[[Score], Any]) -> Finding:
        others = {name: measure(partial(ours, source=own)) for name, own in baselines.items()}
        return Finding(claim, what, between, measure(ours), measure(his), baselines=others)

    def change(claim: str, start: str, first: int, last: int, between: tuple) -> Finding:
        what = f"{'Zorro' if start == 'all' else start}, age {last} minus age {first}"
        return finding(claim, what, between, lambda score: score(start, last) - score(start, first))

    def level(start: str, age: int, between: tuple) -> Finding:
        claim = f"Mastered by {age}" if between == MASTERED else f"Not mastered by {age}"
        found = finding(claim, f"{start}, at {age}", between, lambda score: score(start, age))
        return found._replace(limits=(0, 100))

    def early_lead(score: Score) -> Any:
        return (score("all", 3) - score("all", 1)) - (score("all", 5) - score("all", 3))

    def cost_of_order(source: Scores) -> np.ndarray:
        return ours("all", ages[-1], source) - source.of("agnostic", task, 1)

    early = "the gain from 1 to 3, minus that from 3 to 5"
    return [
        change("Grammar grows with age", "all", 1, 5, ABOVE_ZERO),
        finding("Most is learned by 3", early, ABOVE_ZERO, early_lead),
        *(level(*phenomenon) for phenomenon in PHENOMENA),
        change("Superlatives get worse", "quantifiers-superlative", 1, 5, BELOW_ZERO),
        Finding(
            "Order of ages costs nothing",
            "Zorro at the last age, minus age-agnostic",
            THE_SAME,
            cost_of_order(scores),
            his("all", 5) - as_published("all", "babyberta_holistic"),
            baselines={name: cost_of_order(own) for name, own in baselines.items()},
        ),
    ]


def glue(scores: Scores) -> list[Finding]:
    """Figure 4. A task says something only if some model beats always guessing one label."""
    ages, rows = scores.stages("ordered"), []
    for name in (name for name in scores.subsets("glue") if name != "all"):
        means = [scores.of("ordered", "glue", age, name).mean() for age in ages]
        means.append(scores.of("agnostic", "glue", 1, name).mean())
        majority = scores.of("ordered", "glue", 1, name, "majority").mean()
        luck = 3 * 50 / math.sqrt(scores.items("glue", name))  # three standard errors, in points
        is_beaten = max(means) > majority + luck
        rows.append([name, *means, majority, "yes" if is_beaten else "no: uninformative"])
    print("\nFigure 4. GLUE's dev accuracy after fine-tuning, by age, in percent.")
    print(scores_table(["task", *ages, "age-agnostic", "majority label", "beaten?"], rows))
    gain = scores.of("ordered", "glue", ages[-1]) - scores.of("ordered", "glue", 1)
    what = "its mean, last age minus age 1"
    return [Finding("Age does not help GLUE", what, THE_SAME, gain, baselines=NO_GAIN)]


def attention(folder: Path, ages: list[int], seeds: int) -> list[Finding]:
    """Figure 5. He only looks at the maps. We also measure what he sees in them."""
    leads = {
        age: np.array(
            [link_lead(babylm.load(folder / f"ordered/seed-{seed}", age)) for seed in range(seeds)]
        )
        for age in ages
    }
    print("\nFigure 5. How much more attention linked words share than shuffled words do.")
    print(scores_table(["age", *ages], [["percent", *(leads[age].mean() for age in ages)]]))
    gain = leads[ages[-1]] - leads[1]
    what = "their lead, last age minus age 1"
    return [Finding("Attention finds links", what, ABOVE_ZERO, gain, baselines=NO_GAIN)]


def link_lead(model: babylm.LanguageModel) -> float:
    """Near words attend to each other whatever they are, so the control is shuffled sentences."""

    def between(words: list[str], places: tuple[int, int]) -> float:
        # A word's last token comes just before the </s> of the sentence that is cut after it.
        a, b = (len(model.attention(" ".join(words[: place + 1]))[0]) - 2 for place in places)
        weights = model.attention(" ".join(words))[1].mean(axis=(0, 1))  # [from, to]
        return 100 * float(weights[a, b] + weights[b, a])

    rng, leads = random.Random(0), []
    for sentence, places in LINKS.items():
        *words, mark = sentence.split()
        shuffled = [between([*rng.sample(words, len(words)), mark], places) for _ in range(10)]
        leads.append(between([*words, mark], places) - np.mean(shuffled))
    return float(np.mean(leads))


def embeddings(scores: Scores) -> list[Finding]:
    """Figure 6. A silhouette is 0 if words of a kind do not gather at all, and at most 1."""
    ages = scores.stages("ordered")

    def at(age: int) -> np.ndarray:
        return scores.of("ordered", "embeddings", age, metric="silhouette")

    print("\nFigure 6. How well words of a kind gather in the embeddings.")
    row = ["silhouette", *(at(age).mean() for age in ages)]
    print(scores_table(["age", *ages], [row], digits=2))
    quantity = "the silhouette, age 4 minus age 1"
    gain = at(4) - at(1)
    return [Finding("Words gather by 4", quantity, ABOVE_ZERO, gain, digits=2, baselines=NO_GAIN)]


def toy_glue(folder: Path) -> Path:
    """A stand-in for GLUE's task CoLA: is this sentence of the toy grammar said backwards?"""
    texts = babylm.held_out("demo", "synthetic")
    (folder / "CoLA").mkdir(parents=True, exist_ok=True)
    for split, own in (("train", texts[::2]), ("dev", texts[1::2])):
        lines = (f"toy\t1\t\t{t}\ntoy\t0\t*\t{' '.join(t.split()[::-1])}\n" for t in own)
        (folder / "CoLA" / f"{split}.tsv").write_text("".join(lines), encoding="utf-8")
    return folder


if __name__ == "__main__":  # With --jobs, other processes import this file.
    options = babylm.paper_options(__doc__, SIZES)
    folder, is_toy = options["folder"], options["corpus"] == "synthetic"
    sentences = babylm.save_table([{"text": text} for text in LINKS], folder / "sentences.csv")
    pairs, fine_tuning = (
        ("pairs", f"glue={toy_glue(folder / 'toy')}") if is_toy else ("zorro", "glue")
    )
    tasks = [pairs, fine_tuning, f"attention={sentences}", "embeddings"]
    scores = Scores.of_study(**options, tasks=tasks, stage="all")

    findings = grammar(scores, scores.baselines(folder), pairs) + glue(scores)
    findings += attention(folder, scores.stages("ordered"), options["seeds"]) + embeddings(scores)
    print(f"\nThe figures are in {folder / 'report.html'}.")
    print(babylm.findings_table(findings, is_toy))
