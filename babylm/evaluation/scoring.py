"""plain_scoring.py's surprisals, quickly: by length, and with each distinct input run once."""

from collections.abc import Sequence

import numpy as np

from babylm.data.masking import next_tokens
from babylm.data.sequences import Sequences, enclose
from babylm.messages import UserError, progress, suggest
from babylm.model.inference import TOKENS_AT_ONCE, label_surprisals, surprisals
from babylm.runs.trained import Trained

SCORINGS = ("holistic", "pll", "pll-word")  # of masked models; the other is "causal"
IDS_AT_ONCE = 4_000_000  # in the masked copies that are held in memory


def token_surprisals(trained: Trained, texts: Sequences, scoring: str) -> list[np.ndarray | None]:
    """For each text, a value per position scored, or None if it is over the model's limit."""
    require_trained_for(trained, scoring)
    results: list[np.ndarray | None] = [None] * len(texts)
    lengths, tokenizer = texts.lengths, trained.tokenizer
    for length in progress(np.unique(lengths[lengths <= trained.max_length]), "scoring"):
        which = np.flatnonzero(lengths == length)  # one length at a time, so grids are exact
        ids = enclose(texts.take(which), tokenizer)[0].reshape(len(which), -1)
        distinct, copy_of = np.unique(ids, axis=0, return_inverse=True)
        blocks = np.array_split(distinct, 1 + distinct.size * length // IDS_AT_ONCE)
        values = np.concatenate([_score_grid(trained, block, scoring) for block in blocks])
        if not np.isfinite(values).all():
            raise UserError(
                "The model's scores are not finite numbers (NaN or infinity). Its weights have "
                "diverged or been damaged. Use an earlier stage, or train again."
            )
        for index, row in zip(which, values[copy_of.ravel()], strict=True):
            results[index] = row
    return results


def text_surprisals(trained: Trained, texts: Sequence[str], scoring: str) -> np.ndarray:
    """The sum for each text; NaN if it is over the model's limit."""
    values = token_surprisals(trained, trained.tokenizer.encode(texts), scoring)
    return np.array([np.nan if v is None else v.sum(dtype=np.float64) for v in values])


def require_trained_for(trained: Trained, scoring: str) -> None:
    if scoring == "causal":
        trained.require_next_tokens("Scoring `causal`")
    elif scoring in SCORINGS:
        trained.require_masks(f"Scoring `{scoring}`")
        if scoring == "holistic" and trained.looks_ahead:
            raise UserError(
                "Scoring `holistic` asks at each token which token belongs there. A hybrid with "
                "masking.random=0 answers with the next one. Use --scoring pll."
            )
    else:
        raise UserError(
            f"There is no scoring {scoring!r}. {suggest(scoring, [*SCORINGS, 'causal'])}"
        )


def _score_grid(trained: Trained, ids: np.ndarray, scoring: str) -> np.ndarray:
    """[B, L] ids of one length -> a row of surprisals each, for the places that are scored."""
    count, length = ids.shape
    columns = np.arange(length)
    if scoring == "holistic":
        return _ask(trained, ids, np.broadcast_to(columns, ids.shape), ids)
    if scoring == "causal":
        examples = next_tokens(Sequences.from_lists(ids[:, 1:-1].tolist()), trained.tokenizer)
        return label_surprisals(trained.model, examples).reshape(ids.shape)[:, :-1]
    inner = columns[1:-1]  # a copy of each sentence for each of its tokens
    sentence, place = np.repeat(np.arange(count), len(inner)), np.tile(inner, count)[:, None]
    hidden = columns == place
    if scoring == "pll-word":
        starts = trained.tokenizer.starts_item[ids] | (columns == length - 1)
        word = starts.cumsum(axis=1)[sentence]
        hidden = (columns >= place) & (word == np.take_along_axis(word, place, axis=1))
    inputs = np.where(hidden, trained.tokenizer.mask, ids[sentence])
    targets = np.take_along_axis(ids[sentence], place, axis=1)
    return _ask(trained, inputs, place, targets).reshape(count, len(inner))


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
