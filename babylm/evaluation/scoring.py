"""How surprising a model finds a text, in nats: lower is better.

holistic   the unmasked text in one pass, <s> and </s> included (Shah; Huebner et al. 2021).
           It only suits models trained without unmasking, which cannot have learned to copy.
pll        each token masked in turn (Salazar et al. 2020)
pll-word   as pll, with the rest of the token's word masked too (Kauf and Ivanova 2023)
"""

from collections.abc import Sequence

import numpy as np

from babylm.data.sequences import Sequences, with_ends
from babylm.messages import UserError, progress, suggest
from babylm.model.inference import TOKENS_AT_ONCE, surprisals
from babylm.runs.trained import Trained

SCORINGS = ("holistic", "pll", "pll-word")
IDS_AT_ONCE = 4_000_000  # in the masked copies that are held in memory


def token_surprisals(trained: Trained, texts: Sequences, scoring: str) -> list[np.ndarray | None]:
    """For each text, a value per position scored, or None if it is over the model's limit."""
    if scoring not in SCORINGS:
        raise UserError(f"There is no scoring {scoring!r}. {suggest(scoring, SCORINGS)}")
    results: list[np.ndarray | None] = [None] * len(texts)
    lengths, tokenizer = texts.lengths, trained.tokenizer
    for length in progress(np.unique(lengths[lengths <= trained.max_length]), "scoring"):
        which = np.flatnonzero(lengths == length)  # one length at a time, so grids are exact
        ids = with_ends(texts.take(which), tokenizer.bos, tokenizer.eos).reshape(len(which), -1)
        distinct, copy_of = np.unique(ids, axis=0, return_inverse=True)
        blocks = np.array_split(distinct, 1 + distinct.size * length // IDS_AT_ONCE)
        values = np.concatenate([_score_grid(trained, block, scoring) for block in blocks])
        for index, row in zip(which, values[copy_of.ravel()], strict=True):
            results[index] = row
    return results


def text_surprisals(trained: Trained, texts: Sequence[str], scoring: str) -> np.ndarray:
    """The sum for each text; NaN if it is over the model's limit."""
    values = token_surprisals(trained, trained.tokenizer.encode(texts), scoring)
    return np.array([np.nan if v is None else v.sum(dtype=np.float64) for v in values])


def _score_grid(trained: Trained, ids: np.ndarray, scoring: str) -> np.ndarray:
    """[B, L] ids of one length -> [B, L] surprisals, or [B, L - 2] with masks."""
    count, length = ids.shape
    columns = np.arange(length)
    if scoring == "holistic":
        return _ask(trained, ids, np.broadcast_to(columns, ids.shape), ids)
    sentence, place = (index.ravel() for index in np.indices((count, length - 2)))
    place = place[:, None] + 1  # [B * (L - 2), 1]: one copy of a sentence for each of its tokens
    hidden = columns == place
    if scoring == "pll-word":
        starts = trained.tokenizer.starts_item[ids] | (columns == length - 1)
        word = starts.cumsum(axis=1)[sentence]
        hidden = (columns >= place) & (word == np.take_along_axis(word, place, axis=1))
    inputs = np.where(hidden, trained.tokenizer.mask, ids[sentence])
    targets = np.take_along_axis(ids[sentence], place, axis=1)
    return _ask(trained, inputs, place, targets).reshape(count, length - 2)


def _ask(
    trained: Trained, inputs: np.ndarray, places: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """The surprisal of targets[i, j] at places[i, j], given the row inputs[i]."""
    length = inputs.shape[1]
    size = max(1, TOKENS_AT_ONCE * (1 if trained.model.device.type == "cpu" else 8) // length)
    # Masking the word in which a pair differs makes its two sentences one, which is run once.
    distinct, copy_of = np.unique(inputs, axis=0, return_inverse=True)
    batch_of, row_of = np.divmod(copy_of.ravel(), size)
    values = np.empty(places.shape, dtype=np.float32)
    for number, start in enumerate(progress(range(0, len(distinct), size), "batches")):
        rows, asked = distinct[start : start + size], np.flatnonzero(batch_of == number)
        keep = (places[asked] + length * row_of[asked, None]).ravel()
        lengths = np.full(len(rows), length)
        found = surprisals(trained.model, rows.ravel(), lengths, keep, targets[asked].ravel())
        values[asked] = found.reshape(len(asked), -1)
    return values
