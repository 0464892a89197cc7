"""The page's panels. Each takes a run and what was typed, and returns what the page should show.

They call the functions that evaluate.py calls, so the numbers are the same. A panel that cannot
answer raises a UserError, and the page shows its message.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from babylm.data import synthetic
from babylm.data.letters import text_form
from babylm.data.normal_form import is_word, normal_form, words_in
from babylm.data.records import without_a_star
from babylm.data.tokens import texts_of
from babylm.evaluation.fill import MASK, fill_masks, next_words
from babylm.evaluation.inspection import attention_weights
from babylm.evaluation.learner import Learner, Scorer
from babylm.evaluation.pairs import score_suite, shown_texts
from babylm.evaluation.read_pairs import Pair
from babylm.evaluation.texts import score_texts
from babylm.lab.ablate import Head, all_heads, without_heads
from babylm.lab.generate import Options, sample_utterances
from babylm.lab.play.loaded_run import LoadedRun, searchable
from babylm.messages import UserError, require_text
from babylm.model.transformer import Model

Answer = dict[str, Any]
MOST_LETTERS = 300  # of a text that is typed
MOST_TOKENS_DRAWN = 40  # An attention map of more could not be read.
MOST_HEADS_TRIED = 32  # With more, it would take too long to switch off each in turn.
GUESSES, SAMPLES, EXAMPLES = 5, 2, 3  # at each age
SAMPLE_TOKENS = 12  # A continuation is cut off after this many.
BLANK = re.compile(rf"_+|{MASK}")


def sentence(run: LoadedRun, text: str) -> Answer:
    """Each word's surprisal at each age, and whether the model had heard that word by then."""
    require_sentence(run, text)
    rows = []
    for n, scorer in enumerate(run.scorers):
        [scored] = score_texts(scorer, [text], run.punctuation)
        for word in scored["words"]:
            count = run.word_counts[n][word["word"]] if run.word_counts else None
            word["unheard"] = count == 0 and word["word"] != "</s>"
        rows.append({"age": run.ages[n], "words": scored["words"], "total": scored["surprisal"]})
    several = re.search(r"\w [.?!] \w", normal_form(text)) and not run.last.config.data.chunks
    note = (
        "It heard one sentence at a time, so a second one is always a surprise." if several else ""
    )
    return {"rows": rows, "note": note}


def pair(run: LoadedRun, good: str, bad: str, off: Sequence[Head] = ()) -> Answer:
    """The margin is the second sentence's surprisal minus the first's. `off` lists heads."""
    texts, margin = _typed_pair(run, good, bad)
    words = dict.fromkeys(words_in(*texts))
    unheard = [[word for word in words if not counts[word]] for counts in run.word_counts or []]
    answer: Answer = {"ages": run.ages, "read_as": texts}
    answer["unheard"] = unheard[-1] if unheard and run.last.stage else []
    # This is the index of the first age by which the model had heard every word of the pair.
    answer["all_heard_at"] = sum(1 for words in unheard if words)
    answer["model"] = list(map(margin, run.scorers))
    answer["trigram"] = run.trigrams and list(map(margin, run.trigrams))
    if off:
        with switched_off(run, off):
            answer["without"] = list(map(margin, run.scorers))
    return answer


def _typed_pair(
    run: LoadedRun, good: str, bad: str
) -> tuple[list[str], Callable[[Learner], float]]:
    """The two sentences as the model reads them, and a function that gives a learner's margin."""
    if not (good.strip() and bad.strip()):
        raise UserError("Type two sentences to compare.")
    require_sentence(run, good, "The first sentence")
    require_sentence(run, bad, "The second sentence")
    suite = {"typed": [Pair(without_a_star(good), without_a_star(bad))]}
    texts = shown_texts(suite, run.punctuation, run.last.config.data.transform)
    read_as = texts_of(run.last.tokenizer, run.last.tokenizer.encode(texts))
    if read_as[0] == read_as[1]:
        raise UserError(f"The model reads both as “{read_as[0]}”. Change a word in one of them.")

    def margin(learner: Learner) -> float:
        [item] = score_suite(learner, suite, texts)
        if item["correct"] is None:
            raise UserError("That is longer than the model can read. Shorten it.")
        return float(item["surprisal_bad"] - item["surprisal_good"])

    return read_as, margin


def guesses(run: LoadedRun, text: str) -> Answer:
    """The likeliest next words. A masked model fills a blank, which by default comes last."""
    require_short(text)
    before, *after = BLANK.split(text)
    if len(after) > 1:
        raise UserError("Leave only one blank.")
    if run.last.causal and "".join(after).strip(".?! "):
        raise UserError("This model reads from left to right, so put the blank at the end.")
    start = run.punctuation.inside([before])[0]
    rows = []
    for age, model in zip(run.ages, run.models, strict=True):
        if model.causal:
            words = next_words(model, start, GUESSES)
        else:
            words = fill_masks(model, f"{before} {MASK}{''.join(after)}", GUESSES, run.punctuation)
        rows.append({"age": age, "words": words})
    return {"rows": rows}


def continuations(run: LoadedRun, text: str, seed: int = 0) -> Answer:
    require_short(text)
    if not run.last.config.next_token.share:
        raise UserError("This model learned only to fill blanks, so it cannot go on by itself.")
    start = run.punctuation.inside([BLANK.split(text)[0]])[0]
    options = Options(text=start, count=SAMPLES)
    said = (
        sample_utterances(Scorer(m, "causal"), options, seed, SAMPLE_TOKENS) for m in run.models
    )
    return {"rows": [{"age": age, "texts": own} for age, own in zip(run.ages, said, strict=True)]}


def heard(run: LoadedRun, text: str) -> Answer:
    """How often a word or a phrase occurs in the training text up to each age."""
    require_short(text)
    if not run.heard:
        raise UserError("The speech that this model heard is not in its folder.")
    if not (phrase := text_form(run.last.config.data)(run.punctuation.inside([text])[0])):
        raise UserError("Type a word or a phrase.")
    sought, rows, total = searchable(phrase), [], 0
    for age, speech in zip(run.ages, run.speech, strict=True):
        total += (count := speech.count(sought))
        examples = _lines_with(sought, speech) if count else []
        rows.append({"age": age, "total": total, "new": count, "examples": examples})
    return {"phrase": phrase, "rows": rows}


def _lines_with(sought: str, speech: str) -> list[str]:
    """A few utterances that have it, spread from the start of the speech to its end."""
    lines, end = [], 0
    for part in range(EXAMPLES):
        at = speech.find(sought, max(end, part * len(speech) // EXAMPLES))
        if at < 0 and (at := speech.find(sought, end)) < 0:
            break
        end = speech.find("\n", at) % (len(speech) + 1)  # The last line has no line break.
        lines.append(" ".join(speech[speech.rfind("\n", 0, at) + 1 : end].split()))
    return list(dict.fromkeys(lines))


def inside(run: LoadedRun, good: str, bad: str, age: str = "", off: Sequence[Head] = ()) -> Answer:
    """At one age, every head's attention on the first sentence, and the pair's margin."""
    if not isinstance(run.last.model, Model):
        raise UserError(f"This model ({run.last.config.model.kind}) has no attention heads.")
    texts, margin = _typed_pair(run, good, bad)
    n = run.ages.index(age) if age in run.ages else -1
    model, scorer = run.models[n], run.scorers[n]
    with switched_off(run, off):
        tokens, weights = attention_weights(model, texts[0])
        without = margin(scorer) if off else None
    if len(tokens) > MOST_TOKENS_DRAWN:
        raise UserError("The first sentence is too long to draw its attention. Shorten it.")
    whole, changes = margin(scorer), {}
    if len(heads := all_heads(model)) <= MOST_HEADS_TRIED:
        for layer, head in heads:
            with without_heads(model, [(layer, head)], run.head_means[n]):
                changes[f"{layer}.{head}"] = margin(scorer) - whole
    return {
        "age": run.ages[n],
        "tokens": tokens,
        "weights": np.round(weights.astype(float), 3).tolist(),  # [layers, heads, from, to]
        "margin": whole,
        "off": off,
        "without": without,  # the margin without the heads that are off
        "changes": changes,  # in the margin, without each head alone
    }


@contextmanager
def switched_off(run: LoadedRun, heads: Sequence[Head]) -> Iterator[None]:
    """A head keeps its place as the model grows, so the same ones are off at every age."""
    with ExitStack() as stack:
        if heads:
            for model, means in zip(run.models, run.head_means, strict=True):
                stack.enter_context(without_heads(model, heads, means))
        yield


def require_short(text: str, name: str = "That") -> None:
    require_text(text)
    if len(text) > MOST_LETTERS:
        raise UserError(f"{name} is too long. Shorten it to {MOST_LETTERS} characters.")


def require_sentence(run: LoadedRun, text: str, name: str = "That") -> None:
    require_short(text, name)
    if not normal_form(text):
        raise UserError("Type a sentence.")
    if run.last.tokenizer.encode([run.punctuation.apply(text)]).lengths[0] > run.last.max_length:
        raise UserError(f"{name} is longer than the model can read. Shorten it.")


def about(run: LoadedRun) -> Answer:
    """What the page says of a run before anything is typed."""
    config, notes = run.last.config, []
    if config.data.corpus == synthetic.NAME:
        notes.append("It heard a made-up toy grammar with few words, and no real speech.")
    elif run.heard and run.heard.has_words and run.word_counts:
        words = sum(count for item, count in run.word_counts[-1].items() if is_word(item))
        notes.append(f"It learned from {words:,} words of {Path(config.data.corpus).name}.")
    if not run.heard:
        notes.append("Its speech is not in its folder, so no trigram or unheard word is shown.")
    elif (last := run.heard.stages[-1].number) > (run.last.stage or 0):
        notes.append(
            f"It has finished {run.last.stage} of its {last} stages of training. If it is still "
            "training, reload this page later to see more."
        )
    if config.data.transform:
        notes.append(f"Its speech was changed ({config.data.transform}), and so is each pair.")
    if run.last.origin and run.last.origin.edited:
        notes.append("Its code has been edited since it was trained.")
    kind = "guesses each next word" if run.last.causal else "fills in hidden words"
    return {
        "name": run.name,
        "kind": kind,
        "causal": run.last.causal,
        "continues": run.last.config.next_token.share > 0,
        "ages": run.ages,
        "notes": notes,
    }


ENGLISH_EXAMPLES = [  # a good sentence, a bad one, the start of one, and a phrase
    ("look at these big dogs .", "look at these big dog .", "look at these", "these"),
    ("the dogs are happy .", "the dogs is happy .", "the dogs", "are"),
]


def example(run: LoadedRun) -> dict[str, str]:
    """What the page opens on: English if the run heard its words, or else one of its utterances."""
    counts = run.word_counts[-1] if run.word_counts else None
    known = [e for e in ENGLISH_EXAMPLES if not counts or all(counts[w] for w in words_in(*e))]
    good, bad, start, phrase = (known or _own_examples(run) or ENGLISH_EXAMPLES)[0]
    if not run.last.causal and known:
        start += " ___ ." if start == "look at these" else " ___ happy ."
    return {"sentence": good, "good": good, "bad": bad, "start": start, "phrase": phrase}


def _own_examples(run: LoadedRun) -> list[tuple[str, str, str, str]]:
    """Short utterances, each beside a copy with its second and third words swapped."""
    examples = []
    for line in max(run.speech, key=len)[:100_000].splitlines():
        items = line.split()
        if 4 <= len(items) <= 8 and len(set(filter(is_word, items[:3]))) == 3:
            swapped = [items[0], items[2], items[1], *items[3:]]
            examples.append((" ".join(items), " ".join(swapped), " ".join(items[:2]), items[1]))
    return examples
