"""How much a student reads to follow one plain step and one minimal pair, counted by a tracer.

It counts the package's files that run, their lines without blanks, and the deepest chain of our own
functions, the first included. Comprehensions are not calls.
"""

import argparse
import inspect
import sys
from collections.abc import Callable
from pathlib import Path

import torch

import babylm
from babylm.evaluation.plain_scoring import credit, plain_surprisal
from babylm.hardware import Hardware
from babylm.recipes import get_recipe
from babylm.runs.trained import Trained
from babylm.seeds import generator
from babylm.settings import override
from babylm.training.start import start_fresh
from babylm.training.step import train_step
from babylm.training.update import Updater

HOME = Path(babylm.__file__).parent


def trace(title: str, work: Callable[[], object]) -> None:
    functions, deepest = set(), 0

    def is_ours(frame) -> bool:
        return frame.f_code.co_filename.startswith(str(HOME)) and frame.f_code.co_name[0] != "<"

    def on_call(frame, event, argument) -> None:
        nonlocal deepest
        if event == "call" and is_ours(frame):
            functions.add(frame.f_code)
            depth = 0
            while frame:
                depth, frame = depth + is_ours(frame), frame.f_back
            deepest = max(deepest, depth)

    work()  # so that what is done only once is not counted
    sys.setprofile(on_call)
    work()
    sys.setprofile(None)
    files = sorted({Path(code.co_filename) for code in functions})
    whole = sum(bool(line.strip()) for f in files for line in f.read_text("utf-8").splitlines())
    run = sum(len(inspect.getsourcelines(code)[0]) for code in functions)
    print(
        f"{title}: {len(files)} files of {whole} lines; {len(functions)} functions of {run} lines;"
    )
    print(f"  {deepest} deep:", *(file.relative_to(HOME) for file in files))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", default="demo")
    built_in = {"data.corpus": "synthetic", "data.tokenizer": "train", "data.train_tokens": None}
    start = start_fresh(override(get_recipe(parser.parse_args().recipe), built_in))
    trained = Trained.from_checkpoint(start.checkpoint, cpu := torch.device("cpu"))
    model, tokenizer = trained.model, trained.tokenizer
    updater = Updater(model, trained.config, start.stages[0], tokenizer, Hardware(cpu))
    rngs = {name: generator(name) for name in updater.objectives}
    good, bad = tokenizer.encode(["we see this dog .", "we see this dogs ."])

    def step() -> None:
        train_step(model.train(), updater.objectives, updater.optimizer, 0, rngs)

    def pair() -> None:
        credit(*(plain_surprisal(model.eval(), tokenizer, ids, "pll") for ids in (good, bad)))

    trace("The plain step and a pair", lambda: (step(), pair()))
    trace("The step with its wrapper", lambda: updater.update(0))
