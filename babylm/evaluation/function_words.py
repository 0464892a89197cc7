"""Fung et al.'s function-word benchmark: mask a function word, and check the model's top guess."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from babylm.data.downloads import locate
from babylm.data.sequences import Sequences, enclose
from babylm.data.tokens import spell, texts_of
from babylm.evaluation.pairs import require_english
from babylm.evaluation.punctuation import punctuation_of
from babylm.evaluation.request import Request
from babylm.evaluation.scoring import predict
from babylm.files import File, find_files
from babylm.messages import UserError, notice, progress
from babylm.runs.results import Result
from babylm.runs.trained import Trained
from babylm.seeds import generator

Target = tuple[list[int], int, str]  # a chunk's ids, the place of a function word, and its class


Tagged = list[tuple[str, str]]  # (word, part of speech)


@dataclass(frozen=True)
class Options:
    format: str | None = None  # of a corpus given as --data
    as_typed: bool = False  # Keep its marks that the model never heard.


def function_words(request: Request) -> Iterator[Result]:
    method = {"limit": request.limit, "seed": request.seed, "data": request.data_name()}
    method["options"] = request.changed(Options())
    targets: list[Target] = []
    for trained in request.models():
        trained.require_masks("function-words")
        if not targets:
            targets = find_targets(trained, _tagged_text(trained, request))
            order = generator(request.seed, "function-words").permutation(len(targets))
            targets = [targets[index] for index in sorted(order[: request.limit])]
        result, decode = Result("function-words", trained.stage, method), trained.tokenizer.decode
        for (ids, place, tag), guess in zip(targets, _guesses(trained, targets), strict=True):
            item = {"class": tag, "before": decode(ids[:place][-8:]), "word": decode([ids[place]])}
            item |= {
                "after": decode(ids[place + 1 :][:8]),
                "guess": spell(trained.tokenizer, guess),
            }
            result.items.append(item | {"correct": int(guess == ids[place])})
        for subset in [*sorted({tag for _, _, tag in targets}), "all"]:
            right = [item["correct"] for item in result.items if subset in (item["class"], "all")]
            result.add(subset, "accuracy", sum(right) / len(right), len(right))
        yield result


def _tagged_text(trained: Trained, request: Request) -> list[Tagged]:
    files = find_files(locate(request.data)) if request.data else []
    if tagged := [file for file in files if file.suffix in (".conllu", ".conll")]:
        return [[word for sentence in read_conllu(file) for word in sentence] for file in tagged]
    if not request.data:
        require_english(
            trained, "The list of function words", "Give tagged text as --data FILE.conllu."
        )
    options = request.options(Options())
    keeps = punctuation_of(trained, request, options.as_typed).without_unheard
    chunks = request.held_out(trained, request.data, options.format, False, keeps).test.sequences
    texts = texts_of(trained.tokenizer, chunks)
    return [[(word, FUNCTION_WORDS.get(word, "_")) for word in text.split()] for text in texts]


def find_targets(trained: Trained, texts: list[Tagged]) -> list[Target]:
    """Cut each text into chunks between words, and list the function words that are one token."""
    words = list({word for text in texts for word, _ in text})
    encoded = trained.tokenizer.encode([" " + word for word in words])
    tokens = {
        word: encoded[index].tolist()[: trained.max_length] for index, word in enumerate(words)
    }
    targets, split = [], 0
    for text in texts:
        chunk: list[int] = []
        for word, tag in text:
            if len(chunk) + len(tokens[word]) > trained.max_length:
                chunk = []
            if tag in TAGS and len(tokens[word]) == 1:
                targets.append((chunk, len(chunk), tag))  # the chunk goes on growing
            split += tag in TAGS and len(tokens[word]) > 1
            chunk += tokens[word]
    if split:
        notice(f"Left out {split:,} function words that are more than one token.")
    if not targets:
        raise UserError("The text has no function word that is one token. Give other --data.")
    return targets


def _guesses(trained: Trained, targets: list[Target]) -> list[int]:
    model, tokenizer, guesses = trained.model, trained.tokenizer, []
    for start in progress(range(0, len(targets), 32), "function words"):
        chunks = Sequences.from_lists(
            [*ids[:place], tokenizer.mask, *ids[place + 1 :]]
            for ids, place, _ in targets[start : start + 32]
        )
        ids, lengths = enclose(chunks, tokenizer)
        logits = predict(model, ids, lengths, np.flatnonzero(ids == tokenizer.mask))
        guesses += logits.argmax(dim=-1).tolist()
    return guesses


# English function words, by class. The list stands in for the tagger that Fung et al. use.
#
# It cannot see context, so it counts `have` in `I have a dog`. docs/results.md gives its precision
# and recall against gold tags.

TAGS = {"ADP", "AUX", "CCONJ", "DET", "PART", "PRON", "SCONJ"}  # Universal Dependencies' names
CLASSES = {
    "DET": "a an the this these those each every either neither some any no another all both",
    "PRON": """
        i me my mine myself you your yours yourself yourselves he him his himself she her hers
        herself it its itself we us our ours ourselves they them their theirs themselves who whom
        whose which what whoever whatever whichever there someone somebody something anyone anybody
        anything everyone everybody everything nobody nothing none
    """,
    "ADP": """
        about above across after against along among around as at before behind below beneath beside
        between beyond by despite down during except for from in inside into of off on onto out over
        per through throughout toward towards under underneath up upon via with within without
    """,
    "AUX": """
        am is are was were be been being have has had do does did can could may might must shall
        should will would ought
    """,
    "CCONJ": "and but or nor",
    "SCONJ": "although because if since than that though unless until till whereas whether while",
    "PART": "not to",
}
FUNCTION_WORDS = {word: tag for tag, words in CLASSES.items() for word in words.split()}


# Tagged sentences in CoNLL-U, the format of Universal Dependencies and of Stanza's output.


def read_conllu(file: File) -> Iterator[Tagged]:
    """Words as they are written: `don't` is one word, untagged, and not `do` and `n't`."""
    sentence: Tagged = []
    merged_until = 0
    for number, line in enumerate(file.lines(), 1):
        if not line.strip() and sentence:
            yield sentence
            sentence, merged_until = [], 0
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        cells = [cell.strip() for cell in line.split("\t")]
        first, dash, last = cells[0].partition("-")
        if len(cells) < 4 or not (first + last).replace(".", "").isdecimal():
            raise UserError(
                f"{file.name}, line {number} is not CoNLL-U: ID, word, lemma, tag, by tabs."
            )
        if dash and last.isdecimal():
            sentence.append((cells[1], "_"))
            merged_until = int(last)
        elif first.isdecimal() and int(first) > merged_until:  # 8.1 is a word that was not written
            sentence.append((cells[1], cells[3].upper()))
    if sentence:
        yield sentence
