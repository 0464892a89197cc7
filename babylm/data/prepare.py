"""From a run's settings to its text: the corpus, the data steps, a tokenizer, and the stages."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import tokenizers

from babylm.config import ENDS, Config, DataConfig, TrainingConfig
from babylm.data.doses import DosedStage, with_dose
from babylm.data.downloads import Arrays, cached, locate
from babylm.data.manipulations import as_removal
from babylm.data.normal_form import normal_form, words_in
from babylm.data.select import Selection, describe_selection
from babylm.data.sequences import Sequences
from babylm.data.sources import (
    ADDED,
    CORPUS,
    DOSE,
    MIX,
    REMOVED,
    Context,
    SourcedUtterances,
    Sources,
    removal_pattern,
)
from babylm.data.stages import (
    TEST,
    TRAIN,
    VALIDATION,
    Split,
    Stage,
    Utterances,
    chunks_and_sentences,
    split_by_age,
)
from babylm.data.stems import StemTokenizer, learn_stems
from babylm.data.steps import STEPS, Steps, follow_steps
from babylm.data.tokenizer import Tokenizer, load_tokenizer, train_tokenizer
from babylm.data.tokens import in_blocks, join, rare_token, spellings_of, word_id
from babylm.files import digest_of, find_files
from babylm.messages import UserError
from babylm.settings import override


@dataclass(frozen=True)
class Text:
    """All that a run hears and holds out. It is made once, and the run keeps it in text.npz."""

    tokenizer: Tokenizer
    stages: list[Stage]  # those that have text to train on
    mix_validation: Split | None  # the held-out text of data.mix, which has no ages
    about: dict[str, Any]  # counts and notes, for the plan and the report
    digest: str  # of every token and step, which ties a checkpoint to its text


def make_text(config: Config, tokenizer: Tokenizer | None = None) -> Text:
    """Tokenize with `tokenizer`, or else with the one that the settings name."""
    sources = Sources(config.data)
    removal = None
    if without := as_removal(config):  # A control takes as many steps as its removal does.
        theirs = tokenizer if config.init_from or config.data.tokenizer not in LEARNED else None
        removal = make_stages(with_tokenizer(sources, without, theirs))
    context = with_tokenizer(sources, config, tokenizer)
    text = make_stages(context, steps_from=removal)
    text.about["notes"] += judge_fit(context, [stage.train.sequences for stage in text.stages])
    return text


def with_tokenizer(sources: Sources, config: Config, tokenizer: Tokenizer | None) -> Context:
    """Learn or load the tokenizer. One that is learned sees only what is left to train on.

    Two of the steps count tokens, so the steps run twice. The first time, an item is one token.
    """
    settings, context = config.data, Context(sources, config, None)
    require_spaces(sources.corpus, settings.corpus)
    added = set[str]()
    if settings.add:  # Its words get tokens whatever the dose, so that all doses share a tokenizer.
        added = {item for text in context.texts(sources.items[ADDED]) for item in text.split()}
    if tokenizer is None:
        if settings.tokenizer in LEARNED:
            utterances, _ = follow_steps(context)
            tokenizer = learn_tokenizer(context, utterances.text.take(utterances.training))
            dose = utterances.text.take(utterances.source == ADDED)  # It may have been transformed.
            added = {sources.vocabulary[number] for number in dose.flat()}
        else:
            tokenizer = open_tokenizer(settings.tokenizer)
        if settings.new_words:
            tokenizer = with_new_words(tokenizer, new_words(settings))
        if isinstance(tokenizer, StemTokenizer):
            tokenizer = tokenizer.covering(added).without_rare_words()
    elif config.init_from:
        rare = rare_token(tokenizer)
        lacking = [word for word in new_words(settings) if word_id(tokenizer, word) is None]
        lacking += [word for word in sorted(added) if rare in tokenizer.encode([word]).ids]
        if lacking:
            raise UserError(
                f"--init-from brings a tokenizer that has no token for {lacking[0]!r}. List the "
                "new words in data.new_words of the first run too."
            )
    return Context(sources, config, tokenizer)


def make_stages(context: Context, steps: Steps = STEPS, steps_from: Text | None = None) -> Text:
    config, tokenizer = context.config, context.tokenizer
    assert tokenizer
    utterances, left_after = follow_steps(context, steps)
    _require_a_match(utterances, config)

    fixed_steps = {stage.number: stage.steps for stage in steps_from.stages} if steps_from else None
    used = utterances.take(np.isin(utterances.part, (TRAIN, VALIDATION, TEST)))
    if fixed_steps:
        used = used.take(np.isin(used.stage, list(fixed_steps)))
    if TRAIN not in used.part:
        raise UserError(
            "Nothing is left to train on. "
            "Use a narrower data.remove, a larger budget, or more speech."
        )
    table = tokenized(used, context)
    stages = split_by_age(table, tokenizer, config)
    if fixed_steps:
        stages = with_steps(stages, fixed_steps)
    elif config.training.steps:  # The shares are those of age order, whatever the curriculum.
        by_age = split_by_age(table, tokenizer, override(config, {"data.order": "age"}))
        stages = with_steps(stages, share_steps(by_age, config.training))

    for index, stage in enumerate(stages):
        added = utterances.text.take((utterances.stage == stage.number) & (utterances.part == DOSE))
        stages[index] = with_dose(stage, context.tokenize(added), tokenizer, config)
    mixed = utterances.take((utterances.source == MIX) & (utterances.part == VALIDATION))
    mix_validation = as_split(mixed, context) if config.data.mix else None
    about = _about(utterances, left_after, context)
    return Text(tokenizer, stages, mix_validation, about, _digest(stages, mix_validation))


def tokenized(utterances: SourcedUtterances, context: Context) -> Utterances:
    """The table that stages.py takes, with token ids in place of numbered words."""
    transcript = utterances.transcript
    if context.config.data.chunks:  # A chunk must not run across text that was left out.
        breaks = (np.diff(utterances.index) != 1) | (np.diff(transcript) != 0)
        transcript = np.append(0, breaks | (np.diff(utterances.stage) != 0)).cumsum()
    return Utterances(
        context.tokenize(utterances.text), transcript, utterances.stage, utterances.part
    )


def as_split(utterances: SourcedUtterances, context: Context) -> Split:
    """Text that belongs to no stage, in the same form as a stage's."""
    if not (context.config.data.chunks and len(utterances)):
        text = context.tokenize(utterances.text)
        return Split(text, text)
    assert context.tokenizer
    both = chunks_and_sentences(tokenized(utterances, context), context.tokenizer, context.config)
    return Split(*(table.text for table in both))


def with_steps(stages: list[Stage], steps: dict[int, int]) -> list[Stage]:
    """Give each stage another number of steps. It then goes on for more or fewer epochs."""
    before = dict(zip(steps, accumulate(steps.values(), initial=0), strict=False))
    total = sum(steps.values())
    return [
        replace(
            stage, steps=steps[stage.number], steps_before=before[stage.number], run_steps=total
        )
        for stage in stages
    ]


def share_steps(stages: list[Stage], settings: TrainingConfig) -> dict[int, int]:
    """Share `training.steps` among the stages by their size, with at least one step each."""
    total = settings.steps or 0
    if total < len(stages):
        raise UserError(f"training.steps must be {len(stages)} or more: one for each stage.")
    lengths = [stage.train.sequences.lengths for stage in stages]
    sizes = [int((own + ENDS).sum()) if settings.batch_tokens else len(own) for own in lengths]
    # Rounding the running sum, and not each share, keeps the total exact.
    so_far = [round(total * size / sum(sizes)) for size in accumulate(sizes, initial=0)]
    shares = np.diff(so_far)
    for empty in np.flatnonzero(shares == 0):
        shares[shares.argmax()] -= 1
        shares[empty] = 1
    return {stage.number: int(share) for stage, share in zip(stages, shares, strict=True)}


def _require_a_match(utterances: SourcedUtterances, config: Config) -> None:
    pattern, is_control = removal_pattern(config.data)
    if pattern and not is_control and REMOVED not in utterances.part:
        form = "The text is in lower case, with a space before each mark."
        if config.data.match_in != "text":
            form = f"It was sought in {config.data.match_in}, where capitals count."
        raise UserError(
            f"No utterance of the training text matches {pattern!r}. {form} Try the pattern with "
            "`python -m babylm data search`."
        )


def _about(
    utterances: SourcedUtterances, left_after: dict[str, int], context: Context
) -> dict[str, Any]:
    """Counts and notes, for the plan and the report."""
    sources, speech = context.sources, context.sources.corpus.speech
    about = describe_selection(sources.corpus, context.config.data)
    if second := sources.selections.get(MIX):
        about["notes"] += second.notes
    own = utterances.take(utterances.source == CORPUS)
    rows = sources.corpus.rows[own.index[own.part == TRAIN]]
    removed = np.bincount(own.stage[own.part == REMOVED], minlength=about["stage_count"] + 1)
    return about | {
        "notes": about["notes"] + context.notes,
        "corpus_digest": sources.digest(),
        "left_out": dict(about["left_out"] + context.left_out),
        "left_after": left_after,
        "removed": removed.tolist(),  # at the place of each stage's number
        "trained_on": sorted({speech.transcripts[n].name for n in set(speech.transcript[rows])}),
        "roles_heard": sorted({speech.kinds[n].role for n in set(speech.kind[rows])}),
    }


def _digest(stages: list[Stage], mix_validation: Split | None) -> str:
    digest = hashlib.sha256()
    for stage in stages:
        splits = filter(None, [stage.train, stage.validation, stage.test, mix_validation])
        parts = [split.sequences for split in splits]
        if isinstance(stage, DosedStage):
            parts.append(stage.dose.sentences)
        digest.update(f"{stage.number} {stage.steps}".encode())
        for part in parts:
            digest.update(np.concatenate([part.lengths, part.flat()]).astype("<i4").tobytes())
            digest.update(" ".join(filter(None, spellings_of(part))).encode())
    return digest.hexdigest()


class Prepared(NamedTuple):
    tokenizer: Tokenizer
    utterances: Sequences  # all the training text, youngest first


def prepare(settings: DataConfig) -> Prepared:
    """The training text and its tokenizer, for a learner that has a training loop of its own."""
    text = make_text(Config(data=settings))
    return Prepared(text.tokenizer, join([stage.train.utterances for stage in text.stages]))


LEARNED = ("train", "stems")  # the values of data.tokenizer that are not a name or a path
_POOR_FIT = 1.6  # tokens per item. BabyBERTa's tokenizer takes about 1.1 on speech in English.
_MOST_RARE = 0.5  # of the tokens. On speech in English or French, a few in a hundred are <rare>.
# These are the scripts of Thai, Lao, Burmese, Khmer, Japanese and Chinese.
_WRITTEN_WITHOUT_SPACES = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")


def restore_tokenizer(source: str) -> Tokenizer:
    """From the text of a run's tokenizer.json."""
    return StemTokenizer(source) if json.loads(source).get("kind") == "stems" else Tokenizer(source)


def open_tokenizer(name: str) -> Tokenizer:
    """A run's stems, or any byte-level BPE, from a name, a file or a folder."""
    path = locate(name)
    with suppress(OSError, ValueError, KeyError, TypeError):
        file = path / "tokenizer.json" if path.is_dir() else path
        return StemTokenizer(file.read_text("utf-8-sig"))
    files = find_files(path)
    for wanted in ("tokenizer.json", ".json"):
        files = [file for file in files if file.name.endswith(wanted)] or files
    source = "\n".join(files[0].lines()) if files else ""
    try:
        tokenizers.Tokenizer.from_str(source)
    except Exception:  # The library raises no narrower kind.
        raise UserError(f"{name} is not a tokenizer.json. Give one, or `train`.") from None
    if "ByteLevel" not in json.dumps(json.loads(source).get("pre_tokenizer")):
        raise UserError(f"{name} is not a byte-level BPE. Give one, or use --tokenizer train.")
    return load_tokenizer(source)


def with_new_words(tokenizer: Tokenizer, words: Sequence[str]) -> Tokenizer:
    """Make each of the words one token. In a BPE, other words, even `wugs`, keep their pieces."""
    if isinstance(tokenizer, StemTokenizer):
        return tokenizer.with_new_words(words)
    source, size = json.loads(tokenizer.json), tokenizer.size
    vocabulary = source["model"]["vocab"]
    for word in words:
        pieces = tokenizer.bpe.pre_tokenizer.pre_tokenize_str(" " + word)
        if len(pieces) != 1:
            raise UserError(f"BPE cannot make one token of {word!r}. Use letters only.")
        if pieces[0][0] not in vocabulary:
            vocabulary[pieces[0][0]] = size
            size += 1
    source["model"]["ignore_merges"] = True  # A word that is in the vocabulary is not cut up.
    return Tokenizer(json.dumps(source))


def learn_tokenizer(context: Context, text: Sequences) -> Tokenizer:
    settings, vocabulary = context.config.data, context.sources.vocabulary
    heard = sum(np.bincount(block.flat(), minlength=len(vocabulary)) for block in in_blocks(text))
    counts = {vocabulary[number]: int(np.take(heard, number)) for number in np.flatnonzero(heard)}
    if settings.tokenizer == "stems":
        return learn_stems(counts, settings.vocab_size)

    def train() -> Arrays:
        learned = train_tokenizer(context.texts(text), settings.vocab_size)
        return {"json": np.frombuffer(learned.json.encode(), np.uint8)}

    key = digest_of([], sorted(counts.items()), settings.vocab_size)
    return Tokenizer(cached("tokenizer", key, train)["json"].tobytes().decode())


def require_spaces(chosen: Selection, name: str) -> None:
    """A word is what lies between spaces, so every count of words would be wrong without them."""
    texts = list(chosen.speech.texts(chosen.rows[:: 1 + len(chosen.rows) // 500]))
    words = words_in(*texts)
    unspaced = [word for word in words if _WRITTEN_WITHOUT_SPACES.match(word)]
    are_phrases = len(words) < 1.5 * len(texts) or len("".join(words)) > 8 * len(words)
    if are_phrases and 2 * len(unspaced) > len(words):
        raise UserError(
            f"{name} has no spaces between its words, as in {unspaced[0][:30]!r}. Divide it into "
            "words first, with a segmenter for its language."
        )


def judge_fit(context: Context, training: list[Sequences]) -> list[str]:
    """Refuse a tokenizer that hides much of the text, and return notes on one that suits badly."""
    tokenizer, items = context.tokenizer, context.sources.items[CORPUS]
    assert tokenizer
    if isinstance(tokenizer, StemTokenizer):
        rare = np.concatenate([text.flat() == tokenizer.rare for text in training]).mean()
        if rare > _MOST_RARE:
            raise UserError(
                f"Stems do not suit this text: {rare:.0%} of its tokens would be <rare>. Use "
                "--tokenizer train, which can spell any word, or raise data.vocab_size."
            )
    sample = items.take(slice(None, None, 1 + len(items) // 500))
    by_item = context.tokenize(sample)
    fit = len(by_item.ids) / sample.lengths.sum()
    if fit > _POOR_FIT and context.config.data.tokenizer not in LEARNED:
        return [
            f"Warning: the tokenizer fits this corpus badly, at {fit:.1f} tokens a word. To learn "
            "one from the corpus, use --tokenizer train."
        ]
    for index, text in enumerate(context.texts(sample)):  # Tests give the tokenizer whole texts.
        if not np.array_equal(tokenizer.encode([f" {text}"])[0], by_item[index]):
            return [
                f"Warning: the tokenizer gives {text[:50]!r} other tokens than it gives its words "
                "one by one, which is how training reads them. To move or join words, use a "
                "data.transform, or the RULES of normal_form.py."
            ]
    return []


def new_words(settings: DataConfig) -> list[str]:
    words = list(dict.fromkeys(map(normal_form, settings.new_words)))
    for word in words:
        if len(word.split()) != 1:
            raise UserError(f"data.new_words has {word!r}. Give single words, such as wug,dax.")
    return words
