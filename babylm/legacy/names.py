"""Functions of earlier releases that the package no longer calls, written on today's code."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm import api
from babylm.config import Config, DataConfig, ModelConfig
from babylm.data.corpus import Reader
from babylm.data.readers.chat import chat_transcripts
from babylm.data.readers.childes_db import childes_db_transcripts
from babylm.data.readers.lines import lines_transcripts
from babylm.data.readers.table import table_transcripts
from babylm.data.roles import role_key
from babylm.data.sequences import IGNORE, Examples, Sequences, enclose
from babylm.data.tokenizer import Tokenizer
from babylm.data.transcript import ROLE, Transcript, Utterance
from babylm.evaluation.learner import Scorer
from babylm.evaluation.pairs import score_suite
from babylm.evaluation.readers.pairs import Suite
from babylm.evaluation.scoring import QUESTIONS, ask
from babylm.files import File
from babylm.hardware import own_random_state
from babylm.legacy.kernels import QuickOnCpu
from babylm.model.batch import Batch, from_grids, labelled_batch, to_grids
from babylm.model.transformer import Model
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.results import Row
from babylm.runs.trained import Trained
from babylm.seeds import derive_seed
from babylm.settings import parse_assignments
from babylm.training import choose, summaries
from babylm.training.objectives import Objective
from babylm.training.start import Start

OneDnnLinear = QuickOnCpu
LAST_STAGE_BY_DEFAULT = ("glue", "score", "fill", "export")
NOT_KEPT = ("score", "fill")
FLAGS = {"corpus": "data.corpus", "format": "data.format", "tokenizer": "data.tokenizer"}
FLAGS |= {"order": "data.order", "seed": "seed", "init_from": "init_from", "recipe": "recipe"}


def _as_texts(reader: Reader) -> Callable[[File, DataConfig, Counter[str]], Iterator[Transcript]]:
    """A reader that leaves out the excluded speakers itself, and gives bare texts."""

    def read(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
        excluded = set(map(role_key, settings.exclude_roles))
        for transcript in reader(file, settings, left_out):
            said = [Utterance(u) if isinstance(u, str) else u for u in transcript.utterances]
            reasons = [ROLE if role_key(u.role) in excluded else u.flaw for u in said]
            left_out.update(filter(None, reasons))
            texts = [u.text for u, reason in zip(said, reasons, strict=True) if not reason]
            yield replace(transcript, utterances=texts)

    return read


read_chat, read_childes_db = _as_texts(chat_transcripts), _as_texts(childes_db_transcripts)
read_table, read_lines = _as_texts(table_transcripts), _as_texts(lines_transcripts)


def with_ends(sequences: Sequences, first: int, last: int) -> np.ndarray:
    ends: Any = SimpleNamespace(bos=first, eos=last)
    return enclose(sequences, ends)[0]


def sdpa_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor, rate: float = 0.0) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, mask[:, None], dropout_p=rate)


def summed_loss(model: Model, objective: Objective, examples: Examples) -> Tensor:
    rounds = model.device.type == "cpu" and torch.is_autocast_enabled("cpu")
    batch, targets = labelled_batch(examples, model.device, rounds)
    return F.cross_entropy(objective.logits(model, batch).float(), targets, reduction="sum")


class Losses(nn.Module):
    def __init__(self, model: Model, objectives: dict[str, Objective]) -> None:
        super().__init__()
        self.model, self.objectives = model, objectives

    def forward(self, batches: dict[str, Examples], piece: int, pieces: int, seed: int) -> Tensor:
        losses = []
        for name, objective in self.objectives.items():
            with own_random_state(self.model.device, derive_seed(seed, name, piece)):
                loss = summed_loss(self.model, objective, batches[name].part(piece, pieces))
            losses.append(loss / max(1, int((batches[name].labels != IGNORE).sum())))
        return torch.stack(losses)


def score_pairs(trained: Trained, suite: Suite, scoring: str) -> list[Row]:
    return score_suite(Scorer(trained, scoring), suite)[0]


def choose_run(args: Namespace) -> Run:
    order = choose.TrainingRequest(
        args.recipe, args.run_dir, resume=args.resume, dry_run=args.dry_run
    )
    return choose.run_for(order)


def choose_config(args: Namespace, saved: Config | None) -> Config:
    flags = {key: vars(args)[flag] for flag, key in FLAGS.items() if vars(args)[flag] is not None}
    order = choose.TrainingRequest(args.recipe, settings=parse_assignments(args.set) | flags)
    return choose.config_for(order, saved)


def print_ending(run: Run, end: Checkpoint, start: Start, with_report: bool) -> None:
    summaries.print_scores(run, end, start)
    if with_report:
        api.try_to_write_report(run)
    summaries.print_next_command(end)


def plain_surprisal(model: Model, tokenizer: Tokenizer, tokens: np.ndarray, scoring: str) -> float:
    questions = QUESTIONS[scoring]([tokenizer.bos, *map(int, tokens), tokenizer.eos], tokenizer)
    return sum(float(ask(model, [question])[0].sum(dtype=np.float64)) for question in questions)


def within_sentences(
    formula: Callable[..., tuple[Tensor, Tensor]],
    qkv: Tensor,
    batch: Batch,
    rate: float,
    config: ModelConfig,
    keep: Tensor | None = None,
    maps: list[Tensor] | None = None,
) -> Tensor:
    outputs = []
    for grid, mask in zip(to_grids(qkv, batch), batch.grids, strict=True):
        q, k, v = (part.transpose(1, 2) for part in grid.unbind(2))
        if config.attention == "sdpa" and maps is None and not (rate and qkv.is_mps):
            y = sdpa_attention(q, k, v, mask, rate)
        else:
            y, weights = formula(q, k, v, mask, rate)
            if maps is not None:
                maps.append(weights)
        outputs.append(y.transpose(1, 2))
    return from_grids(outputs, batch, keep)
