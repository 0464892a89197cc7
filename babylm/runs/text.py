"""text.npz: each stage's training and held-out tokens, as the run first read them.

A run reads its corpus once. Resuming and testing read this file, so they work after the corpus has
moved, changed or gone, and after a reader has been corrected.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from babylm.config import Config
from babylm.data import synthetic
from babylm.data.doses import Dose, DosedStage
from babylm.data.downloads import place_of
from babylm.data.prepare import LEARNED, Text, make_text
from babylm.data.sequences import Sequences
from babylm.data.stages import Split, Stage
from babylm.data.tokenizer import Tokenizer
from babylm.data.tokens import from_arrays, to_arrays
from babylm.files import ZIP_ERRORS, atomic_write, digest_of, find_files
from babylm.formats import upgrade
from babylm.messages import UserError
from babylm.runs.folder import Run
from babylm.runs.trained import Origin
from babylm.settings import PATHS, PATTERNS, flatten

_SPLITS = ("train", "validation", "test")
_INDEX_FORMAT = 2


def save_text(text: Text, path: Path, config: Config) -> None:
    """Each set of sequences becomes arrays with names such as `3/train/ids`."""
    arrays: dict[str, Any] = {}

    def put(name: str, sequences: Sequences) -> None:
        for key, array in to_arrays(text.tokenizer, sequences).items():
            arrays[f"{name}/{key}"] = array

    def put_split(name: str, split: Split) -> None:
        put(name, split.sequences)
        if config.data.chunks:  # Otherwise the sequences are the utterances.
            put(f"{name}/utterances", split.utterances)

    stages = []
    for stage in text.stages:
        stages.append({k: v for k, v in vars(stage).items() if k not in (*_SPLITS, "dose")})
        for name in _SPLITS:
            put_split(f"{stage.number}/{name}", getattr(stage, name))
        if isinstance(stage, DosedStage):
            put(f"{stage.number}/dose", stage.dose.sentences)
            arrays[f"{stage.number}/dose/sizes"] = stage.dose.sizes
            stages[-1]["dose_count"] = stage.dose.count
    if text.mix_validation:
        put_split(f"{text.stages[0].number}/mix_validation", text.mix_validation)
    index = {"digest": text.digest, "stages": stages, "about": text.about}
    content = json.dumps({"format_version": _INDEX_FORMAT} | index)
    arrays["index"] = np.frombuffer(content.encode(), np.uint8)
    with atomic_write(path) as stream:
        np.savez_compressed(stream, **arrays)


def load_text(path: Path, config: Config, tokenizer: Tokenizer) -> Text:
    with path.open("rb") as stream:
        arrays = dict(np.load(stream))

    def get(name: str) -> Sequences:
        own = {key.removeprefix(f"{name}/"): array for key, array in arrays.items()}
        return from_arrays(tokenizer, own)

    def get_split(name: str) -> Split:
        sequences = get(name)
        return Split(sequences, get(f"{name}/utterances") if config.data.chunks else sequences)

    index = json.loads(arrays["index"].tobytes())
    if "format_version" not in index:
        index = upgrade("text index", index, arrays, config)
    stages = []
    for stored in index["stages"]:
        n, count = stored["number"], stored.pop("dose_count", None)
        stage = Stage(**stored | {name: get_split(f"{n}/{name}") for name in _SPLITS})
        if count:
            dose = Dose(get(f"{n}/dose"), count, arrays[f"{n}/dose/sizes"])
            stage = DosedStage(**vars(stage), dose=dose)
        stages.append(stage)
    mixed = get_split(f"{stages[0].number}/mix_validation") if config.data.mix else None
    return Text(tokenizer, stages, mixed, index["about"], index["digest"])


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


def input_names(config: Config) -> dict[str, str]:
    """The files that a run's text and starting weights come from, by setting."""
    values = flatten(config)
    names = {key: values[key] for key in PATHS if values[key] not in (None, "", synthetic.NAME)}
    names |= {key: values[key][1:] for key in PATTERNS if str(values[key]).startswith("@")}
    if config.init_from or config.data.tokenizer in LEARNED:
        del names["data.tokenizer"]
    return names


def input_digests(config: Config) -> dict[str, str]:
    """A digest of each of those that is at hand. Nothing is downloaded."""
    digests = {}
    for key, name in input_names(config).items():
        path = place_of(name)
        if key == "data.tokenizer" and (path / "tokenizer.json").is_file():
            path = path / "tokenizer.json"  # The rest of a run's folder goes on changing.
        with suppress(UserError):
            digests[key] = digest_of(find_files(path, skipped=[]))[:16]
    return digests


def changed_inputs(config: Config, stored: Mapping[str, str]) -> dict[str, str]:
    """The names of the files that are at hand, and are not as they were, by setting."""
    now, names = input_digests(config), input_names(config)
    return {key: names[key] for key in now if stored.get(key, now[key]) != now[key]}
