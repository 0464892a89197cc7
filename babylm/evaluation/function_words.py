"""Fung et al.'s function-word benchmark: mask one in a chunk, and take the top guess."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from babylm.data.downloads import locate
from babylm.data.sequences import Sequences, enclose
from babylm.evaluation.closed_class import FUNCTION_WORDS, TAGS
from babylm.evaluation.pairs import require_english
from babylm.evaluation.readers.conllu import Tagged, read_conllu
from babylm.evaluation.request import Request
from babylm.files import find_files
from babylm.messages import UserError, notice, progress
from babylm.model.batch import make_batch
from babylm.model.inference import evaluating
from babylm.runs.results import Result
from babylm.runs.trained import Trained
from babylm.seeds import generator

Target = tuple[list[int], int, str]  # a chunk's ids, the place of a function word, and its class


@dataclass(frozen=True)
class Options:
    format: str | None = None  # of a corpus given as --data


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
                "guess": trained.tokenizer.spell(guess),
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
    chunks = request.held_out(trained, request.data, options.format, halve=False).test.sequences
    texts = trained.tokenizer.texts(chunks)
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
    with evaluating(model):
        for start in progress(range(0, len(targets), 32), "function words"):
            chunks = Sequences.from_lists(
                [*ids[:place], tokenizer.mask, *ids[place + 1 :]]
                for ids, place, _ in targets[start : start + 32]
            )
            ids, lengths = enclose(chunks, tokenizer)
            keep = np.flatnonzero(ids == tokenizer.mask)
            batch = make_batch(ids, lengths, keep, trained.device)
            guesses += model(batch).argmax(dim=-1).tolist()
    return guesses
