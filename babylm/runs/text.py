"""text.npz: each stage's training and held-out tokens, as the run first read them.

A run reads its corpus once. Resuming and testing read this file, so they work after the corpus has
moved, changed or gone, and after a reader has been corrected.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from babylm.config import Config
from babylm.data.prepare import make_text
from babylm.data.sequences import Sequences
from babylm.data.stages import Dose, Split, Stage, Text
from babylm.data.tokenizer import Tokenizer
from babylm.files import ZIP_ERRORS, atomic_write
from babylm.formats import upgrade
from babylm.messages import UserError
from babylm.runs.folder import Run
from babylm.runs.trained import Origin
from babylm.schedule import schedules

_SPLITS = ("train", "validation", "test", "mix_validation")


def save_text(text: Text, path: Path, config: Config) -> None:
    """Each set of sequences becomes arrays with names such as `3/train/ids`."""
    arrays: dict[str, Any] = {}

    def put(name: str, sequences: Sequences) -> None:
        arrays[f"{name}/ids"] = sequences.flat().astype(np.min_scalar_type(text.tokenizer.size))
        arrays[f"{name}/lengths"] = sequences.lengths
        if sequences.spellings is not None:  # These are the letters of each <rare> token, in turn.
            rare = sequences.flat_spellings()[sequences.flat() == text.tokenizer.rare]
            arrays[f"{name}/rare"] = _as_array(rare.tolist())

    for stage in text.stages:
        for name in _SPLITS:
            if split := getattr(stage, name):
                put(f"{stage.number}/{name}", split.sequences)
                if config.data.chunks:  # Otherwise the sequences are the utterances.
                    put(f"{stage.number}/{name}/utterances", split.utterances)
        if stage.dose:
            put(f"{stage.number}/dose", stage.dose.sentences)
            arrays[f"{stage.number}/dose/sizes"] = stage.dose.sizes
    stages = [(s.number, s.schedule.steps, s.dose and s.dose.count) for s in text.stages]
    arrays["index"] = _as_array({"digest": text.digest, "stages": stages, "about": text.about})
    with atomic_write(path) as stream:
        np.savez_compressed(stream, **arrays)


def _as_array(content: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(content).encode(), np.uint8)


def load_text(path: Path, config: Config, tokenizer: Tokenizer) -> Text:
    with path.open("rb") as stream:
        arrays = dict(np.load(stream))

    def get(name: str) -> Sequences:
        ids, spellings = arrays[f"{name}/ids"].astype(np.int32), None
        if f"{name}/rare" in arrays:
            spellings = np.full(len(ids), "", object)
            spellings[ids == tokenizer.rare] = json.loads(arrays[f"{name}/rare"].tobytes())
        return Sequences.end_to_end(ids, arrays[f"{name}/lengths"].cumsum(), spellings)

    def get_split(name: str) -> Split:
        sequences = get(name)
        return Split(get(f"{name}/utterances") if config.data.chunks else sequences, sequences)

    index = json.loads(arrays["index"].tobytes())
    schedule = schedules({number: steps for number, steps, _ in index["stages"]}, config.training)
    stages = []
    for n, _, count in index["stages"]:
        splits = {name: get_split(f"{n}/{name}") for name in _SPLITS if f"{n}/{name}/ids" in arrays}
        dose = Dose(get(f"{n}/dose"), count, arrays[f"{n}/dose/sizes"]) if count else None
        stages.append(Stage(n, schedule=schedule[n], dose=dose, **splits))
    return Text(tokenizer, stages, index["about"], index["digest"])


def find_text(origin: Origin, tokenizer: Tokenizer) -> Text:
    """The text that a model trained on: its run's text.npz, or without one, its corpus again."""
    if origin.folder:
        with suppress(OSError, ValueError, KeyError, *ZIP_ERRORS):
            text = load_text(origin.folder / "text.npz", origin.config, tokenizer)
            if text.digest == origin.text_digest:
                return text
    text = read_again(origin, tokenizer)
    if (
        origin.folder
        and Run(origin.folder).meta().get("data_digest") == text.about["corpus_digest"]
    ):
        with suppress(OSError):  # It may be someone else's run, which we can only read.
            save_text(text, origin.folder / "text.npz", origin.config)
    return text


def read_again(origin: Origin, tokenizer: Tokenizer) -> Text:
    """From the files that the settings name. It is refused unless they give the very same text."""
    config = origin.config
    if origin.earlier:
        text = upgrade("text", config, origin.earlier, tokenizer)
    else:
        text = make_text(config, tokenizer)
    if text.digest != origin.text_digest:
        files = ", ".join(filter(None, [config.data.corpus, config.data.mix, config.data.add]))
        raise UserError(
            f"The text in {files} differs from the one that the run trained on. Give the files "
            "that it had, or train a new run."
        )
    return text
