"""What the benchmarks share. `transformers` is the rival here, and is used nowhere else."""

import platform
import re
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from babylm.config import Config
from babylm.data.prepare import Text
from babylm.data.stages import Stage
from babylm.hardware import Hardware
from babylm.lab.export.folder import write_folder
from babylm.runs.roberta import roberta_files
from babylm.runs.trained import Trained
from babylm.training.loop import train_step
from babylm.training.optimizer import Optimizer
from babylm.training.registry import make_objectives
from babylm.training.start import start_new


def stepper(
    config: Config, hardware: Hardware
) -> tuple[Callable[[int], Any], Trained, Stage, Text]:
    """A function that takes a step of a new run's longest stage, as the loop does."""
    state, text = start_new(config)
    trained = Trained.from_checkpoint(state, hardware.device)
    stage = max(text.stages, key=lambda stage: stage.steps)
    objectives = make_objectives(config, stage, text.tokenizer)
    optimizer = Optimizer(trained.model.train(), config.training, hardware)
    step = partial(train_step, trained.model, objectives, optimizer, config, stage)
    return step, trained, stage, text


def rival(trained: Trained) -> tuple[Any, Any]:
    """transformers' model and tokenizer, loaded from our export of the same weights."""
    from transformers import AutoTokenizer, RobertaForMaskedLM

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        write_folder(roberta_files(trained), Path(folder))
        model: Any = RobertaForMaskedLM.from_pretrained(folder)
        return model.to(trained.device), AutoTokenizer.from_pretrained(folder)


@torch.no_grad()
def rival_pll(model: Any, tokenizer: Any, texts: list[str], sentences: int = 16) -> list[float]:
    """A plain batched PLL scorer: every masked copy of some sentences in one padded batch."""
    scores = []
    for start in range(0, len(texts), sentences):
        batch = tokenizer(texts[start : start + sentences], padding=True, return_tensors="pt")
        ids, mask = batch["input_ids"].to(model.device), batch["attention_mask"].to(model.device)
        inner = mask.bool() & (ids != tokenizer.bos_token_id) & (ids != tokenizer.eos_token_id)
        sentence, place = inner.nonzero(as_tuple=True)
        copies, rows = ids[sentence], torch.arange(len(place))
        copies[rows, place] = tokenizer.mask_token_id
        logits = model(input_ids=copies, attention_mask=mask[sentence]).logits[rows, place]
        values = torch.nn.functional.cross_entropy(logits, ids[sentence, place], reduction="none")
        scores += values.new_zeros(len(ids)).index_add_(0, sentence, values).tolist()
    return scores


def seconds(work: Callable[[], Any]) -> float:
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    started = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - started


def processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    name = named[1] if named else platform.processor()
    return f"{name}, {torch.backends.cpu.get_cpu_capability()}, torch {torch.__version__}"


def peak_gigabytes() -> float:
    """Of this process. Not on Windows."""
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
