"""Can a model find the words in speech that has no spaces? (Elman 1990; Goriely and Buttery 2025)

A model hears letters with no spaces between them. Inside a word the next letter is easy to guess,
and at a word's start it is not. So a boundary goes wherever the model's uncertainty peaks, or else
wherever it passes a threshold, which is chosen on other utterances.

Prediction: the model finds boundaries better than an n-gram of the same letters, and better with
age. Letters are not sounds. For a corpus that is written in phonemes, add --set
data.tokenizer=phonemes. --draw takes an utterance of your own for the figure.
"""

import contextlib
import io
import random
from collections import defaultdict
from itertools import accumulate, pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

import babylm

LEARNERS = {"model": None, "trigram": "trigram", "5-gram": "5-gram"}  # by their `baseline`
CUES, RULES = ("entropy", "surprisal"), ("peaks", "threshold")


class Scored(NamedTuple):
    letters: list[str]
    edges: list[int]  # where each word starts, and then where the last one ends
    cues: dict[str, np.ndarray]  # each cue's value at each letter, and at the token after the last


def f_score(found: list[set], true: list[set]) -> float:
    """The harmonic mean of precision and recall, in percent, over all the utterances."""
    right = sum(len(own & gold) for own, gold in zip(found, true, strict=True))
    return 200 * right / max(1, sum(map(len, found)) + sum(map(len, true)))


def scores(found: list[set], utterances: list[Scored]) -> tuple[float, float]:
    """F for boundaries, and for whole words. An utterance's own two ends are no boundaries."""
    true = [set(utterance.edges[1:-1]) for utterance in utterances]

    def words(boundaries: list[set]) -> list[set]:
        both = zip(boundaries, utterances, strict=True)
        return [set(pairwise([0, *sorted(own), whole.edges[-1]])) for own, whole in both]

    return f_score(found, true), f_score(words(found), words(true))


def peaks(curve: np.ndarray) -> set[int]:
    """The letters that are more uncertain than both neighbours. The curve goes one past the end."""
    return {n for n in range(1, len(curve) - 1) if curve[n - 1] < curve[n] > curve[n + 1]}


def above(threshold: float, curve: np.ndarray) -> set[int]:
    return {n for n in range(1, len(curve) - 1) if curve[n] > threshold}


def segment(utterances: list[Scored], cue: str, rule: str) -> tuple[float, float]:
    """The first half of the utterances chooses the threshold, and the second half is the test."""
    first, test = utterances[: len(utterances) // 2], utterances[len(utterances) // 2 :]
    if rule == "peaks":
        return scores([peaks(utterance.cues[cue]) for utterance in test], test)

    def with_threshold(threshold: float, some: list[Scored]) -> tuple[float, float]:
        return scores([above(threshold, utterance.cues[cue]) for utterance in some], some)

    values = np.concatenate([utterance.cues[cue] for utterance in first])
    choices = np.quantile(values, np.linspace(0.3, 0.9, 25))
    return with_threshold(max(choices, key=lambda own: with_threshold(own, first)[0]), test)


def read_tokens(model, table: Path, baseline: str | None = None) -> list[Scored]:
    """Score the table's texts. One that cannot be read letter by letter is left out."""
    by_words = defaultdict(list)
    for row in babylm.evaluate(
        model, "score", table, baseline=baseline, per="token", as_typed=True
    ):
        by_words[row["spaced"]].append(row)
    found = []
    for text, rows in by_words.items():
        words, tokens = text.rstrip(".?! ").split(), [row["token"] or "" for row in rows]
        # One token may be a letter with its accents, so places are counted in tokens.
        starts = list(accumulate(map(len, tokens), initial=0))
        edges = list(accumulate(map(len, words), initial=0))
        if words and "".join(tokens).startswith("".join(words)) and set(edges) <= set(starts):
            edges = [starts.index(edge) for edge in edges]
            cues = {cue: np.array([row[cue] for row in rows[: edges[-1] + 1]]) for cue in CUES}
            found.append(Scored(tokens[: edges[-1]], edges, cues))
    return found


def without_spaces(texts: list[str], path: Path) -> Path:
    """A table for `score`. A final mark stays apart, as it does in training."""
    rows = []
    for text in texts:
        words = text.rstrip(".?! ")
        rows.append({"spaced": text, "text": words.replace(" ", "") + text[len(words) :]})
    return babylm.save_table(rows, path)


def draw(results: dict, example: Scored, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 5.4), layout="constrained")
    panels = figure.subplot_mosaic([["boundaries", "whole words"], ["example", "example"]])
    for column, title in enumerate(("boundaries", "whole words")):
        for learner, colour in zip(LEARNERS, ("#0072B2", "#999999", "#D55E00"), strict=True):
            for rule, style in zip(RULES, ("o-", "x--"), strict=True):
                by_stage = results[learner, "entropy", rule]
                means = [np.mean(by_seed, axis=0)[column] for by_seed in by_stage.values()]
                label = f"{learner}, {rule}"
                panels[title].plot(list(by_stage), means, style, c=colour, ms=4, label=label)
        panels[title].set(xlabel="stage (0 is untrained)", ylabel=f"F for {title}, by entropy")
    figure.legend(*panels[title].get_legend_handles_labels(), loc="outside upper center", ncols=3)

    axes = panels["example"]
    axes.plot(example.cues["entropy"][:-1], "o-", c="#0072B2", ms=4)
    for edge in example.edges[1:-1]:
        axes.axvline(edge - 0.5, c="#666666", ls=":")
    axes.set_xticks(range(len(example.letters)), example.letters, parse_math=False)
    axes.set_xlabel("one utterance at the last stage, with its true boundaries dotted")
    axes.set_ylabel("entropy before the letter (nats)")
    figure.savefig(path, dpi=130)


def mean_and_range(values: tuple[float, ...]) -> str:
    spread = f" ({min(values):.1f} to {max(values):.1f})" if len(values) > 1 else ""
    return f"{np.mean(values):.1f}{spread}"


if __name__ == "__main__":  # With --jobs, other processes import this file.
    options = babylm.experiment_options(__doc__, words=300_000, draw="")
    folder, to_draw = options["folder"], options.pop("draw")
    spaced = {"data.tokenizer": "letters"} | options["settings"]
    options["settings"] = spaced | {"data.transform": "no-spaces"}
    babylm.study(**options, conditions={"letters": {}}, tasks=["perplexity"], print_answer=False)

    # The same utterances are held out with or without their spaces. --limit is for each half.
    texts = babylm.held_out(options["recipe"], options["corpus"], spaced)
    texts = random.Random(0).sample(texts, min(len(texts), 2 * options["limit"]))
    if len(texts) < 2:
        raise babylm.UserError("Too little of this corpus is held out and new. Give a larger one.")
    table = without_spaces(texts, folder / "held-out.csv")

    results = defaultdict(lambda: defaultdict(list))  # the two Fs, by method, stage and seed
    rows = []
    for seed in range(options["seeds"]):
        last = babylm.load_cell(folder, "letters", seed)
        for stage in last.run.stages():
            model = babylm.load(last.run.path, stage)
            # Every seed hears the same text, and so has the same n-grams.
            for learner in LEARNERS if seed == 0 and stage else ["model"]:
                with contextlib.redirect_stderr(io.StringIO()):  # It would repeat its notices.
                    scored = read_tokens(model, table, LEARNERS[learner])
                for cue, rule in product(CUES, RULES):
                    found = segment(scored, cue, rule)
                    results[learner, cue, rule][stage].append(found)
                    row = {"learner": learner, "cue": cue, "rule": rule, "seed": seed}
                    rows.append(row | {"stage": stage, "boundary_f": found[0], "word_f": found[1]})
    babylm.save_table(rows, folder / "segmentation.csv")

    print("\nF for boundaries and for whole words, with the range over seeds:")
    for (learner, cue, rule), by_stage in results.items():
        for stage in [0, last.stage] if learner == "model" else [last.stage]:
            boundary, word = map(mean_and_range, zip(*by_stage[stage], strict=True))
            name = learner if stage else "untrained"
            print(f"  {name:10} {cue:10} {rule:10} {boundary:22} {word}")
    if to_draw:  # Its tokens give it back in the normal form.
        texts = [last.tokenizer.decode(last.tokenizer.encode([to_draw])[0])]
    candidates = read_tokens(last, without_spaces(texts, folder / "drawn.csv"))
    if not candidates:
        raise babylm.UserError("The utterance to --draw is too long, or has unheard letters.")
    example = min(candidates, key=lambda scored: abs(len(scored.letters) - 30))
    draw(results, example, folder / "find-words.png")
    print(f"Every stage is in {folder}/segmentation.csv. Figure: {folder}/find-words.png")
