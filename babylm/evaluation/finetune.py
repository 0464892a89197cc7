"""Fine-tuning a copy of the encoder as a classifier, as Shah does for GLUE."""

import copy
import math
import time
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.config import ENDS
from babylm.data.sequences import Sequences
from babylm.evaluation.readers.glue import Example
from babylm.hardware import own_random_state
from babylm.messages import UserError, progress
from babylm.model.batch import make_batch, to_device
from babylm.model.inference import evaluating
from babylm.model.transformer import initialise
from babylm.runs.trained import Trained
from babylm.schedule import Schedule
from babylm.seeds import derive_seed, generator


@dataclass(frozen=True)
class Finetuning:
    """Shah's settings."""

    epochs: int = 10
    batch_size: int = 16
    learning_rate: float = 2e-5
    warmup: float = 500


@dataclass(frozen=True)
class Encoded:
    sequences: Sequences  # with their <s> and </s>
    labels: np.ndarray
    cut: int  # how many were over the limit


def encode(trained: Trained, examples: list[Example]) -> Encoded:
    """`<s> a </s>`, or `<s> a </s></s> b </s>`. The longer text is cut first."""
    tokenizer = trained.tokenizer
    columns = [tokenizer.encode(c) for c in zip(*(texts for texts, _ in examples), strict=True)]
    room = trained.config.model.max_tokens - ENDS * len(columns)
    sequences, cut = [], 0
    for index in range(len(examples)):
        texts = [column[index].tolist() for column in columns]
        cut += sum(map(len, texts)) > room
        for _ in range(sum(map(len, texts)) - room):
            max(reversed(texts), key=len).pop()
        second = [tokenizer.eos, *texts[1], tokenizer.eos] if len(texts) == 2 else []
        sequences.append([tokenizer.bos, *texts[0], tokenizer.eos, *second])
    return Encoded(Sequences.from_lists(sequences), np.array([y for _, y in examples]), cut)


class Classifier(nn.Module):
    """RoBERTa's classification head, on <s>. In a GPT only the last token sees all, so there."""

    def __init__(self, trained: Trained, seed: int) -> None:
        super().__init__()
        config = trained.config.model
        self.device = trained.device
        self.encoder = copy.deepcopy(trained.transformer("glue").encoder)
        self._causal = trained.causal
        self.head = nn.Sequential(
            nn.Dropout(config.dropout),
            nn.Linear(config.width, config.width),
            nn.Tanh(),
            nn.Dropout(config.dropout),
            nn.Linear(config.width, 2),
        )
        initialise(self.head, config.init_std, seed)
        self.to(self.device).train()

    def forward(self, sequences: Sequences) -> Tensor:
        lengths = sequences.lengths
        keep = lengths.cumsum() - (1 if self._causal else lengths)
        batch = make_batch(sequences.flat(), lengths, keep, self.device, self._causal)
        return self.head(self.encoder(batch))

    def predict(self, sequences: Sequences) -> np.ndarray:
        with evaluating(self):
            parts = (sequences.take(slice(at, at + 64)) for at in range(0, len(sequences), 64))
            logits = torch.cat([self(part) for part in parts])
        if not logits.isfinite().all():
            raise UserError("Fine-tuning diverged. Use a lower --set learning_rate=.")
        return logits.argmax(dim=-1).cpu().numpy()


def finetune(
    trained: Trained, data: Encoded, settings: Finetuning, seed: int, name: str = "fine-tuning"
) -> Classifier:
    with own_random_state(trained.device):
        classifier = Classifier(trained, derive_seed(seed, "classifier"))
    with own_random_state(trained.device, derive_seed(seed, "dropout")):
        _fit(classifier, data, settings, seed, name)
    return classifier


def _fit(classifier: Classifier, data: Encoded, settings: Finetuning, seed: int, name: str) -> None:
    size = settings.batch_size
    optimizer = torch.optim.Adam(classifier.parameters(), settings.learning_rate, fused=True)
    peak_rates = [group["lr"] for group in optimizer.param_groups]
    per_epoch = math.ceil(len(data.labels) / size)
    schedule = Schedule.fit(settings.epochs * per_epoch, settings.warmup)
    for step in progress(range(schedule.steps), name):
        epoch, batch = divmod(step, per_epoch)
        if batch == 0:
            order = generator(seed, epoch).permutation(len(data.labels))
        rows = order[batch * size : (batch + 1) * size]
        logits = classifier(data.sequences.take(rows))
        F.cross_entropy(logits, to_device(data.labels[rows], classifier.device)).backward()
        nn.utils.clip_grad_norm_(classifier.parameters(), 1.0)
        for group, peak_rate in zip(optimizer.param_groups, peak_rates, strict=True):
            group["lr"] = peak_rate * schedule.factor(step)
        optimizer.step()
        optimizer.zero_grad()


def estimate_seconds(trained: Trained, train: Encoded, dev: Encoded, settings: Finetuning) -> float:
    """From the time of a few real steps. Prediction costs about a third of training."""
    rows = slice(3 * settings.batch_size)
    sample = Encoded(train.sequences.take(rows), train.labels[rows], 0)
    for _ in range(2):  # the first round pays for torch's start-up, so the second is timed
        started = time.perf_counter()
        classifier = finetune(trained, sample, Finetuning(1, settings.batch_size), seed=0)
        classifier.predict(sample.sequences.take(slice(1)))  # waits for a GPU to finish
    per_token = (time.perf_counter() - started) / sample.sequences.lengths.sum()
    tokens = settings.epochs * train.sequences.lengths.sum() + dev.sequences.lengths.sum() / 3
    return float(per_token * tokens)
