"""Our training step beside transformers', at BabyBERTa's size, with dropout on.

Both get the same weights, sentences, masks, precision and threads, and fused AdamW with clipping.
Their rounds alternate. Ours includes the time to mask; the rival's masks are made beforehand.
"""

import argparse
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch
from common import peak_gigabytes, processor, rival, seconds, stepper
from torch.nn.utils.rnn import pad_sequence

from babylm.config import Config
from babylm.data.sequences import IGNORE, Examples
from babylm.hardware import Hardware, choose_device, choose_precision
from babylm.seeds import generator
from babylm.settings import override
from babylm.training.objectives import MaskedWords

Step = Callable[[int], object]


def set_up(args: argparse.Namespace, who: str) -> tuple[Step, list[Examples], Hardware]:
    device = choose_device(args.device)
    hardware = Hardware(device, choose_precision(device, args.precision))
    changes = {"data.corpus": args.corpus, "training.batch_size": args.batch_size}
    ours, trained, stage, _ = stepper(override(Config(), changes), hardware)
    objective = MaskedWords(trained.config, stage, trained.tokenizer)
    steps = range(args.steps * (args.rounds + args.warm_rounds))
    batches = [objective.examples(n, generator(0, stage.number, n, "masked")) for n in steps]
    if who == "ours":
        return ours, batches, hardware

    model, pad = rival(trained)[0].train(), trained.tokenizer.pad
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, weight_decay=0, fused=True)
    scaler = torch.GradScaler(device.type, enabled=hardware.precision == "float16")

    def step(number: int) -> None:
        batch = batches[number]
        ids, labels = (
            pad_sequence(list(torch.tensor(x).long().split(batch.lengths.tolist())), True, fill)
            for x, fill in ((batch.ids, pad), (batch.labels, IGNORE))
        )
        ids, labels = ids.to(device), labels.to(device)
        with hardware.autocast():
            loss = model(input_ids=ids, attention_mask=ids != pad, labels=labels).loss
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()

    return step, batches, hardware


def memory(args: argparse.Namespace, who: str) -> float:
    """In a process of its own, over one round."""
    step, _, hardware = set_up(args, who)
    for number in range(args.steps):
        step(number)
    on_gpu = hardware.device.type == "cuda"
    return torch.cuda.max_memory_allocated() / 1e9 if on_gpu else peak_gigabytes()


def matmul_rate(hardware: Hardware) -> float:
    size = 8192 if hardware.device.type == "cuda" else 1024
    x = torch.randn(size, size, device=hardware.device).to(getattr(torch, hardware.precision))
    return 2 * size**3 / min(seconds(lambda: x @ x) for _ in range(20))


def operations(batch: Examples) -> int:
    """Six for each weight and token, in the linear layers, not counting padding."""
    model, kept = Config().model, int(np.sum(batch.labels != IGNORE))
    qkv, rest = 3 * model.width**2, model.width * (model.width + 2 * model.feed_forward)
    head = model.width * (model.width + 8192)
    return 6 * (len(batch.ids) * model.layers * (qkv + rest) + kept * head)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in {"corpus": "aochildes", "device": "auto", "precision": "auto"}.items():
        parser.add_argument(f"--{flag}", default=default)
    for flag, number in {"batch-size": 16, "steps": 20, "rounds": 5, "warm-rounds": 3}.items():
        parser.add_argument(f"--{flag}", type=int, default=number)
    args = parser.parse_args()
    peaks = {}
    for who in ("ours", "transformers"):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            peaks[who] = pool.submit(memory, args, who).result()

    ours, batches, hardware = set_up(args, "ours")
    steps = {"ours": ours, "transformers": set_up(args, "transformers")[0]}
    times: dict[str, list[float]] = {who: [] for who in steps}
    for first in range(0, len(batches), args.steps):
        for who, step in steps.items():
            work = map(step, range(first, first + args.steps))
            times[who].append(seconds(lambda work=work: list(work)))  # type: ignore[misc]
    times = {who: found[args.warm_rounds :] for who, found in times.items()}
    timed = batches[args.warm_rounds * args.steps :]

    print(f"{processor()}; {hardware}; batch {args.batch_size}")
    for who, found in times.items():
        rate = sum(len(batch.ids) for batch in timed) / sum(found)
        print(f"{who}: {rate:,.0f} tokens/s, peak memory {peaks[who]:.2f} GB")
    ratios = [theirs / mine for mine, theirs in zip(*times.values(), strict=True)]
    print(f"ratio: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
    used, best = sum(map(operations, timed)) / sum(times["ours"]), matmul_rate(hardware)
    print(f"our share of the matrix-multiply rate: {used / best:.0%} of {best / 1e9:,.0f} GFLOP/s")


if __name__ == "__main__":
    main()
