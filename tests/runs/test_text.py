"""text.npz gives back exactly the stages that were saved in it."""

import pytest
from helpers import tiny_config, write

from babylm.data.doses import DosedStage
from babylm.data.tokens import texts_of
from babylm.runs.text import load_text, save_text
from babylm.training.start import start_new


def described(text):
    def words(split):
        return split and [
            texts_of(text.tokenizer, part) for part in (split.utterances, split.sequences)
        ]

    def dose(stage):
        return isinstance(stage, DosedStage) and (
            stage.dose.count,
            texts_of(text.tokenizer, stage.dose.sentences),
        )

    return words(text.mix_validation), [
        [value for value in vars(stage).values() if isinstance(value, int)]
        + [dose(stage), words(stage.train), words(stage.validation), words(stage.test)]
        for stage in text.stages
    ]


@pytest.mark.parametrize(
    "changes",
    [
        {"data.tokenizer": "stems", "data.vocab_size": 20},  # Most words are then <rare>.
        {"data.chunks": True, "data.test_fraction": 0.02, "model.max_tokens": 20},
        {
            "data.add": "added.txt",
            "data.add_count": 3,
            "data.mix": "added.txt",
            "data.mix_share": 0.05,
        },
        {"data.remove_matched": "dog", "data.order": "shuffled", "training.restart": False},
        {"data.order": "in-sequence", "training.batch_tokens": 50},
    ],
)
def test_it_comes_back_whole(corpus, tmp_path, changes):
    write(tmp_path / "added.txt", "".join(f"we see {n} dogs .\n" for n in range(60)))
    state, text = start_new(tiny_config({"data.corpus": corpus} | changes))
    save_text(text, tmp_path / "text.npz", state.config)
    loaded = load_text(tmp_path / "text.npz", state.config, state.tokenizer)
    assert described(loaded) == described(text) and loaded.digest == text.digest
