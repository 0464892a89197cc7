"""Minimal pairs: is the grammatical sentence the less surprising? Zorro, BLiMP, or your own."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from babylm.data import synthetic
from babylm.data.downloads import locate
from babylm.data.normal_form import inner_items, normal_form, words_in
from babylm.data.records import cell_of, column_name, without_a_star
from babylm.data.tokenizer import Tokenizer
from babylm.data.tokens import word_id
from babylm.data.transforms import transform_items
from babylm.evaluation.artefacts import add_flag, flags_of, warn_of_unheard_words
from babylm.evaluation.learner import Learner, checked_surprisals
from babylm.evaluation.punctuation import AS_TYPED, Punctuation, punctuation_of
from babylm.evaluation.read_pairs import COLUMNS, Pair, Suite, read_suite
from babylm.evaluation.request import Request, Subject, own_path, stage_heard
from babylm.evaluation.scoring import credit
from babylm.formats import upgrade
from babylm.messages import UserError, notice, suggest
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained
from babylm.seeds import generator

PARADIGMS = {"zorro": 23, "blimp": 67}  # in the whole suites
ENGLISH = ("eng", "en", "english")
MERGED = {"s-selection": "argument_structure"}  # categories, as in BLiMP's paper


@dataclass(frozen=True)
class Options:
    by: str | None = None  # columns of the file, to break accuracy down by
    first: Literal["bad", "good"] | None = None  # of two bare lines; None: bad, as in Zorro
    as_typed: bool = False  # Do not give sentences the training text's punctuation and transform.
    good: str | None = None  # the table's own names for its two columns of sentences
    bad: str | None = None


def zorro(request: Request) -> Iterator[Result]:
    return evaluate_suite("zorro", _suite("zorro", request), request)


def blimp(request: Request) -> Iterator[Result]:
    return evaluate_suite("blimp", _suite("blimp", request), request)


def pairs(request: Request) -> Iterator[Result]:
    has_data = request.data or request.rows is not None
    suite = _suite("pairs", request) if has_data else built_in_suite(request)
    return evaluate_suite("pairs", suite, request)


def built_in_suite(request: Request) -> Suite:
    """The pairs of the toy grammar. A run of an earlier release keeps those of its own."""
    origin = request.load(request.stages[0]).origin if request.learner is None else None
    names = upgrade("constructions") if origin and origin.earlier else synthetic.CONSTRUCTIONS
    return {name: [Pair(*pair) for pair in synthetic.pairs()[name]] for name in names}


def _suite(task: str, request: Request) -> Suite:
    options = request.options(Options())
    if bool(options.good) != bool(options.bad) or (options.good and options.good == options.bad):
        raise UserError("Name two columns: --set good=NAME --set bad=NAME.")
    columns = [options.good, options.bad] if options.good and options.bad else None
    if request.rows is not None:
        return suite_of_rows(request.rows, columns or COLUMNS)
    if not request.data and request.learner is None:
        fix = f"Give your own to `pairs --data FILE`, or to test it anyway, add --data {task}."
        require_english(request.load(request.stages[0]), task, fix)
    return read_suite(locate(request.data or task), options.first, columns)


def suite_of_rows(rows: Sequence[Row], columns: list[str]) -> Suite:
    goods, bads = ([without_a_star(cell_of(row, column)) for row in rows] for column in columns)
    if not (rows and all(goods) and all(bads)):
        raise UserError(
            f"Each row must be a dictionary with a sentence under {' and '.join(columns)}. For the "
            "rows of make_items, use the task contrasts."
        )
    others = [{key: row[key] for key in row if key not in columns} for row in rows]
    return {"rows": list(map(Pair, goods, bads, others))}


def require_english(trained: Trained, what: str, fix: str) -> None:
    language = trained.origin.speech.get("language", "eng") if trained.origin else "eng"
    if language not in ENGLISH:
        raise UserError(
            f"{what} is for English, and this model's corpus is not ({language}). {fix}"
        )


def evaluate_suite(task: str, suite: Suite, request: Request) -> Iterator[Result]:
    """Score every pair, and average by paradigm. A *paradigm* is one kind of pair."""
    options = request.options(Options())
    suite = {paradigm: found[: request.limit] for paradigm, found in suite.items()}
    groups = groups_by(options.by, [pair.extra for found in suite.values() for pair in found])
    data = request.data_name() or (synthetic.NAME if task == "pairs" else task)
    method: Row = {"limit": request.limit, "data": data}
    method |= {"options": changes} if (changes := request.changed(Options())) else {}
    typed = shown_texts(suite)
    for subject in request.subjects(task):
        punctuation = punctuation_of(subject.trained, request, options.as_typed)
        texts = shown_texts(suite, punctuation, None if options.as_typed else subject.transform)

        result = Result(task, subject.stage, subject.method | method)
        result.items = score_suite(subject.learner, suite, texts)
        _add_accuracies(result, suite)

        # The rest describes the test, and is computed from the items.
        _add_counts(result, suite, *punctuation.count_changes(typed))
        if request.is_last(subject):
            punctuation.announce(typed)
        if not request.brief:
            _add_artefacts(result, request, subject, suite, texts)
        for subset, members in groups.items():
            credits = [result.items[number]["correct"] for number in members]
            if right := [value for value in credits if value is not None]:
                result.add(subset, "accuracy", float(np.mean(right)), len(right))
        yield result


def score_suite(learner: Learner, suite: Suite, texts: list[str]) -> list[Row]:
    """A row for each pair. `texts` has each good sentence and then its bad one."""
    good, bad = checked_surprisals(learner, texts).reshape(-1, 2).T
    right = credit(good, bad)

    listed = [(name, index, pair) for name in suite for index, pair in enumerate(suite[name], 1)]
    items = []
    for n, (name, index, pair) in enumerate(listed):
        item: Row = {"paradigm": name, "pair": index}
        item |= {"sentence_good": pair.good, "sentence_bad": pair.bad}
        item |= {"surprisal_good": good[n].item(), "surprisal_bad": bad[n].item()}
        item |= {"correct": right[n].item(), "flag": ""}
        if np.isnan(good[n] + bad[n]):
            item.update(surprisal_good=None, surprisal_bad=None, correct=None, flag="too_long")
        elif right[n] == 0.5:
            is_same = normal_form(texts[2 * n]) == normal_form(texts[2 * n + 1])
            item["flag"] = "identical" if is_same else "tie"
        items.append(item | {_item_column(key): value for key, value in pair.extra.items()})
    return items


def _add_accuracies(result: Result, suite: Suite) -> None:
    """A category and `all` are means over paradigms, whatever the paradigms' sizes."""
    scored = credits_by(result.items, "paradigm")
    if not scored:
        raise UserError("Every pair is longer than the model's limit. Give shorter sentences.")
    groups = {name: [name] for name in scored}
    for name in scored:
        if result.task == "blimp" and (category := suite[name][0].extra.get("linguistics_term")):
            groups.setdefault(f"category:{MERGED.get(category, category)}", []).append(name)
    for subset, names in (groups | {"all": list(scored)}).items():
        accuracy = float(np.mean([np.mean(scored[name]) for name in names]))
        result.add(subset, "accuracy", accuracy, sum(len(scored[name]) for name in names))
    # Much of Zorro turns on a liking for one word, and swings between seeds. These six do not.
    if result.task == "zorro" and (six := [n for n in scored if n.startswith("agreement_")]):
        accuracy = float(np.mean([np.mean(scored[name]) for name in six]))
        result.add("all", "agreement_accuracy", accuracy, sum(len(scored[name]) for name in six))
    items = [item for item in result.items if item["correct"] is not None]
    margins = [item["surprisal_bad"] - item["surprisal_good"] for item in items]
    result.add("all", "margin_nats", float(np.mean(margins)), len(margins))


def _add_counts(result: Result, suite: Suite, marks_dropped: int, ends_changed: int) -> None:
    flags = [item["flag"] for item in result.items]
    result.add("all", "ties", flags.count("tie") + flags.count("identical"), len(flags))
    for flag in ("identical", "too_long"):
        result.add("all", flag, flags.count(flag), len(flags))
    if "too_long" in flags:
        notice(f"Pairs over the model's limit, and not scored: {flags.count('too_long')}.")
    scored = len(credits_by(result.items, "paradigm"))
    result.add("all", "paradigms", scored, PARADIGMS.get(result.task, len(suite)))
    result.add("all", "final_marks_changed", ends_changed, 2 * len(flags))
    result.add("all", "marks_dropped", marks_dropped, 2 * len(flags))


def _add_artefacts(
    result: Result, request: Request, subject: Subject, suite: Suite, texts: list[str]
) -> None:
    """Measure what might move the score other than grammar, such as words that were never heard."""
    if trained := subject.trained:
        result.add("all", "coverage", *coverage(trained.tokenizer, suite))
        if heard := request.heard_if_at_hand(trained):
            _add_heard(result, texts, heard.word_counts(stage_heard(trained)))
    if own_path(request.data) or request.rows is not None:
        warn_of_unheard_words(request, subject, texts)
    flags = flags_of(request, subject, texts, [2] * len(result.items))
    if trained:
        lengths = trained.tokenizer.encode(texts).lengths
        flags["unequal_tokens"] = lengths[::2] != lengths[1::2]
    credits = [(item["paradigm"], item["correct"]) for item in result.items]
    for name, values in flags.items():
        add_flag(result, name, values, credits, warn=request.is_last(subject))
        for item, value in zip(result.items, values.tolist(), strict=True):
            item[name] = int(value)


def shown_texts(
    suite: Suite, punctuation: Punctuation = AS_TYPED, transform: str | None = None
) -> list[str]:
    """Each good sentence and then its bad one, as they are scored."""
    texts: list[str] = []
    for pair in (pair for found in suite.values() for pair in found):
        number = len(texts)
        for typed, twin in ((pair.good, pair.bad), (pair.bad, pair.good)):
            text = punctuation.apply(typed, twin)
            if transform:  # Both get the same random numbers, so that the pair stays minimal.
                rng = generator("transform", number)
                text = " ".join(transform_items(transform, normal_form(text).split(), rng))
            texts.append(text)
    return texts


_OURS = """paradigm pair sentence_good sentence_bad surprisal_good surprisal_bad correct flag
    rarest_word rarest_word_count in_training unequal_tokens""".split()  # noqa: SIM905


def _item_column(name: str) -> str:
    return f"user_{name}" if name in _OURS else name


def coverage(tokenizer: Tokenizer, suite: Suite) -> tuple[float, int]:
    """The share of the suite's distinct words that are one token, and how many words there are."""
    words = {word for found in suite.values() for p in found for word in words_in(p.good, p.bad)}
    whole = sum(word_id(tokenizer, word) is not None for word in words)
    return whole / len(words) if words else np.nan, len(words)


def _add_heard(result: Result, texts: list[str], counts: Counter[str]) -> None:
    """A model cannot be blamed for a pair with a word or a mark that it never heard."""
    for item, good, bad in zip(result.items, texts[::2], texts[1::2], strict=True):
        words = inner_items(good) + inner_items(bad)
        rarest = min(words, key=counts.__getitem__, default="")
        item.update(rarest_word=rarest, rarest_word_count=counts[rarest])
    scored = [item for item in result.items if item["correct"] is not None]
    right = [item["correct"] for item in scored if item["rarest_word_count"]]
    result.add("all", "heard", len(right) / len(scored), len(scored))
    result.add("all", "heard_accuracy", float(np.mean(right)) if right else np.nan, len(right))


def credits_by(items: list[Row], column: str) -> dict[str, list[float]]:
    """Each scored pair's credit, by its value in a column."""
    scored = defaultdict(list)
    for item in items:
        if item["correct"] is not None:
            value = item.get(column)
            scored["" if value is None else str(value).strip()].append(item["correct"])
    return scored


# `--set by=a,b`: a score for each value of each column, and for each combination of values.


def groups_by(by: str | None, columns: Sequence[Mapping[str, Any]]) -> dict[str, list[int]]:
    """The items in each subset. `columns` has each item's own columns."""
    there = {column_name(key): key for own in columns for key in own}
    whole_name = by and column_name(by) in there  # A column may have a comma in its name.
    names = [by] if by and whole_name else [n.strip() for n in (by or "").split(",") if n.strip()]
    for name in names:
        if column_name(name) not in there:
            hint = suggest(name, there.values())
            raise UserError(f"The items have no column {name!r} to go by. {hint}")
    choices = [[name] for name in names]
    if len(names) > 1:
        choices.append(names)
    groups = defaultdict(list)
    for chosen in choices:
        for number, own in enumerate(columns):
            values = (own.get(there[column_name(name)]) for name in chosen)
            texts = ("" if value is None else str(value).strip() for value in values)
            groups[", ".join(f"{n}:{t}" for n, t in zip(chosen, texts, strict=True))].append(number)
    return groups
