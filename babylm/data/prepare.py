"""From a run's settings to its text: the corpus, the data steps, a tokenizer, and the stages."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import singledispatch
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import tokenizers
from tokenizers.pre_tokenizers import WhitespaceSplit

from babylm.config import ENDS, Config, DataConfig, TrainingConfig
from babylm.data.doses import DosedStage, with_dose
from babylm.data.downloads import Arrays, cached, locate
from babylm.data.letters import (
    LETTER_SPLITTER,
    LETTERS,
    PHONEMES,
    letter_counts,
    without_normal_form,
)
from babylm.data.manipulations import as_removal
from babylm.data.normal_form import is_word, normal_form, words_in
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
from babylm.data.stems import cuts_endings, keeping_whole, stem_splitter
from babylm.data.steps import STEPS, Steps, follow_steps, split_usable
from babylm.data.tokenizer import WORDS, Tokenizer, load_tokenizer, train_tokenizer
from babylm.data.tokens import can_spell, in_blocks, join, word_id
from babylm.files import digest_of, find_files
from babylm.formats import upgrade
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

    @property
    def has_words(self) -> bool:
        """False if a transform ran the words together, so that they cannot be counted."""
        return not self.about.get("joined_words")


def make_text(config: Config, tokenizer: Tokenizer | None = None) -> Text:
    """Tokenize with `tokenizer`, or else with the one that the settings name."""
    sources = Sources(config.data)
    context = with_tokenizer(sources, config, tokenizer)
    removal = None
    if without := as_removal(config):  # A control takes as many steps as its removal does.
        removal = make_stages(Context(sources, without, context.tokenizer))
    text = make_stages(context, steps_from=removal)
    text.about["notes"] += judge_fit(context)
    return text


def with_tokenizer(sources: Sources, config: Config, tokenizer: Tokenizer | None) -> Context:
    """Learn or load the tokenizer, unless there is one already, and give each new word a token."""
    settings, words = config.data, new_words(config.data)
    require_spaces(sources.corpus, settings.corpus)
    if tokenizer is None:
        if settings.tokenizer in LEARNED:
            tokenizer = learn_tokenizer(sources, settings)
        else:
            tokenizer = open_tokenizer(settings.tokenizer)
        tokenizer = with_new_words(tokenizer, words) if words else tokenizer
    elif config.init_from and (lacking := [w for w in words if word_id(tokenizer, w) is None]):
        raise UserError(
            f"--init-from brings a tokenizer that has no token for {lacking[0]!r}. List the new "
            "words in data.new_words of the first run too."
        )
    if settings.add:
        added = (sources.vocabulary[number] for number in np.unique(sources.items[ADDED].ids))
        if lost := [word for word in added if not can_spell(tokenizer, word)]:
            raise UserError(
                f"The tokenizer cannot spell {lost[0]!r}, which is in {settings.add}. List it in "
                "data.new_words, or use --tokenizer stems."
            )
    return Context(sources, config, tokenizer)


def make_stages(context: Context, steps: Steps = STEPS, steps_from: Text | None = None) -> Text:
    config, tokenizer = context.config, context.tokenizer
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

    def counts_in(part: int) -> dict[str, int]:
        return word_counts(utterances.text.take(utterances.part == part), sources.vocabulary)

    return about | {
        "notes": about["notes"] + context.notes,
        "corpus_digest": sources.digest(),
        "left_out": dict(about["left_out"] + context.left_out),
        "left_after": left_after,
        "joined_words": context.joined_words,
        "marks": sorted({*usual_marks(counts_in(TRAIN)), *usual_marks(counts_in(DOSE))}),
        "removed": removed.tolist(),  # at the place of each stage's number
        "trained_on": sorted({speech.transcripts[n].name for n in set(speech.transcript[rows])}),
        "roles_heard": sorted({speech.kinds[n].role for n in set(speech.kind[rows])}),
    }


def usual_marks(counts: Mapping[str, int]) -> list[str]:
    """The punctuation marks that a text really uses. A few stray commas do not count."""
    least = sum(counts.values()) / 100_000
    return [item for item, count in counts.items() if count >= least and not is_word(item)]


def stored_parts(stage: Stage, mix_validation: Split | None) -> list[Sequences]:
    splits = filter(None, [stage.train, stage.validation, stage.test, mix_validation])
    dose = [stage.dose.sentences] if isinstance(stage, DosedStage) else []
    return [split.sequences for split in splits] + dose


def _digest(stages: list[Stage], mix_validation: Split | None) -> str:
    digest = hashlib.sha256()
    for stage in stages:
        digest.update(f"{stage.number} {stage.steps}".encode())
        for part in stored_parts(stage, mix_validation):
            digest.update(np.concatenate([part.lengths, part.flat()]).astype("<i4").tobytes())
    return digest.hexdigest()


class Prepared(NamedTuple):
    tokenizer: Tokenizer
    utterances: Sequences  # all the training text, youngest first


def prepare(settings: DataConfig) -> Prepared:
    """The training text and its tokenizer, for a learner that has a training loop of its own."""
    text = make_text(Config(data=settings))
    return Prepared(text.tokenizer, join([stage.train.utterances for stage in text.stages]))


LEARNED = ("train", "stems", LETTERS, PHONEMES)  # the values of data.tokenizer that name no file
_POOR_FIT = 1.6  # tokens per item. BabyBERTa's tokenizer takes about 1.1 on speech in English.
# These are the scripts of Thai, Lao, Burmese, Khmer, Japanese and Chinese.
_WRITTEN_WITHOUT_SPACES = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")


def restore_tokenizer(source: str) -> Tokenizer:
    """From the text of a run's tokenizer.json."""
    return upgrade("stems", source) if "kind" in json.loads(source) else Tokenizer(source)


def open_tokenizer(name: str) -> Tokenizer:
    """A run's own tokenizer, or any byte-level BPE, from a name, a file or a folder."""
    path = locate(name)
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        source = (path / "tokenizer.json" if path.is_dir() else path).read_text("utf-8-sig")
        if "kind" in json.loads(source):
            return restore_tokenizer(source)
        if _has_our_splitter(source):
            if "Lowercase" not in json.dumps(json.loads(source)["normalizer"]):
                raise UserError(f"{name} has phonemes. To read them, use --tokenizer phonemes.")
            return restore_tokenizer(source)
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


def _has_our_splitter(source: str) -> bool:
    """Is it one of stems or of letters? Loading it as a plain BPE would lose their cuts."""
    steps = json.loads(source)["pre_tokenizer"].get("pretokenizers", [])
    return [step["type"] for step in steps] == ["Metaspace", "Split", "ByteLevel"]


@singledispatch  # See tokens.py.
def with_new_words(tokenizer: Tokenizer, words: Sequence[str]) -> Tokenizer:
    """Make each of the words one token. `wugs` then starts with `wug` only if endings are cut."""
    if cuts_endings(tokenizer.json):
        tokenizer = keeping_whole(tokenizer, words)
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


def learn_tokenizer(sources: Sources, settings: DataConfig) -> Tokenizer:
    """Learn from all that the corpora offer for training, before a removal, a budget or a dose.

    So the conditions of a comparison share one tokenizer, and a removed word keeps its token.
    """
    parts = []
    for source in sources.selections:
        own = SourcedUtterances.of(sources, source)
        usable = (own.text.lengths >= settings.min_items) | settings.chunks
        own = split_usable(own, usable, settings).take(usable)
        parts.append(own.text.take(own.training))
    counts = word_counts(join(parts), sources.vocabulary)
    if by_letter := settings.tokenizer in (LETTERS, PHONEMES):
        counts = letter_counts(counts)

    def train() -> Arrays:
        splitter = stem_splitter(counts) if settings.tokenizer == "stems" else WORDS
        splitter = LETTER_SPLITTER if by_letter else splitter
        # BPE needs only the count of each piece, so each distinct word is split just once.
        texts = (
            f"{piece} " * count
            for word, count in counts.items()
            for piece, _ in splitter.pre_tokenize_str(word)
        )
        merged = train_tokenizer(texts, settings.vocab_size, splitter=WhitespaceSplit())
        learned = load_tokenizer(merged.json, splitter)
        learned = without_normal_form(learned) if settings.tokenizer == PHONEMES else learned
        return {"json": np.frombuffer(learned.json.encode(), np.uint8)}

    key = digest_of([], sorted(counts.items()), settings.tokenizer, settings.vocab_size)
    return Tokenizer(cached("tokenizer", key, train)["json"].tobytes().decode())


def word_counts(text: Sequences, vocabulary: list[str]) -> dict[str, int]:
    """How often each word and mark occurs in a text whose words are numbered."""
    heard = sum(np.bincount(block.flat(), minlength=len(vocabulary)) for block in in_blocks(text))
    return {vocabulary[number]: int(np.take(heard, number)) for number in np.flatnonzero(heard)}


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


def judge_fit(context: Context) -> list[str]:
    """Notes on a tokenizer that suits the text badly."""
    tokenizer, items = context.tokenizer, context.sources.items[CORPUS]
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
