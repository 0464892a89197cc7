"""Would today's code and files give the cells that a study already has?

When a condition is first checked, the plan records its settings, the digests of its files and its
text, and the fingerprint of the code. Every later command compares them with today's, so a study
never mixes two kinds of training, and never prints numbers that its input would no longer give.
"""

from typing import Any

import torch

from babylm.data.prepare import Text, restore_tokenizer
from babylm.formats import upgrade
from babylm.lab.studies.cell import file_digest, run_of, settings_as_json, start_cell
from babylm.lab.studies.plan import Cell, Plan
from babylm.messages import UserError
from babylm.runs.checkpoint import Checkpoint, Edited
from babylm.runs.text import changed_inputs, input_digests, input_names
from babylm.source import source_digest
from babylm.training.first_steps import first_steps, same_steps
from babylm.training.start import PLACES

Record = dict[str, Any]
_OTHER_STEPS = "today's code does not reproduce its first steps"


def record_of(untrained: Checkpoint, text: Text) -> Record:
    config = untrained.config
    record = {
        "settings": settings_as_json(config),
        "objectives": list(config.training.objectives),
        "inputs": input_digests(config),
        "corpus": text.about["corpus_digest"],
        "text": text.digest,
        "stages": [0, *(stage.number for stage in text.stages)],
        "code": source_digest(),
        "fingerprint": first_steps(config, text.tokenizer),
    }
    return record | ({"init_from": file_digest(config.init_from)} if config.init_from else {})


def changed_settings(before: Record, now: Record) -> list[str]:
    return [
        f"{key} was {value} and is now {now.get(key)}"
        for key, value in before.items()
        if now.get(key) != value and key not in (*PLACES, "training.objectives")
    ]


def differences(before: Record, now: Record, *start: Checkpoint | Text) -> list[str]:
    """How two records differ, as phrases for a message.

    `start` is the untrained checkpoint and the text. Only a record of an earlier release needs it.
    """
    found = changed_settings(before["settings"], now["settings"])
    names = {"corpus": "text", "text": "text", "init_from": "init_from file"}
    names["objectives"] = "objectives"
    changed = {name for key, name in names.items() if key in before and before[key] != now.get(key)}
    found += [f"its {name} changed" for name in sorted(changed)]
    if found:
        then, today = before.get("inputs", {}), now["inputs"]
        edited = (key for key in then if today.get(key, then[key]) != then[key])
        return found + [f"{now['settings'][key]} has been edited" for key in edited]
    if "fingerprint" in before:
        return [] if same_steps(now["fingerprint"], before["fingerprint"]) else [_OTHER_STEPS]
    return [] if upgrade("same first steps", before, *start) else [_OTHER_STEPS]


def is_worth_reading(plan: Plan, name: str) -> bool:
    """Could the condition's text have changed, and are all its files at hand to tell?"""
    before, config = plan.checked[name], plan.config_of(Cell(name, 0))[0]
    now, code = input_digests(config), source_digest()
    is_as_recorded = code is not None and (now, code) == (before.get("inputs"), before.get("code"))
    return now.keys() == input_names(config).keys() and not is_as_recorded


def differences_without_reading(plan: Plan, name: str) -> list[str]:
    """All that can be told without making the text. The tokenizer is that of a cell."""
    before, config = plan.checked[name], plan.config_of(Cell(name, 0))[0]
    changed = changed_inputs(config, before.get("inputs", {}))
    found = [f"{file} has been edited" for file in changed.values()]
    # The record is of seed 0. In an earlier release's study, another seed's tokenizer may differ.
    cells = [Cell(name, 0)] if plan.earlier else [c for c in plan.cells() if c.condition == name]
    files = (run_of(plan, cell).path / "tokenizer.json" for cell in cells)
    file = next((file for file in files if file.is_file()), None)
    if file and "fingerprint" in before:
        now = first_steps(config, restore_tokenizer(file.read_text("utf-8-sig")))
        found += [] if same_steps(now, before["fingerprint"]) else [_OTHER_STEPS]
    return found


def edited_cells(plan: Plan, cells: list[Cell]) -> list[Cell]:
    """Those whose checkpoints today's code would not score as it did."""
    edited = []
    for cell in cells:
        run = run_of(plan, cell)
        try:
            for stage in run.stages()[-1:]:
                run.load(stage, torch.device("cpu"))
        except Edited:
            edited.append(cell)
        except UserError:  # Running the cell will name a damaged checkpoint.
            continue
    return edited


def require_unchanged(plan: Plan, name: str, will_train: bool) -> None:
    """For --gather and --cell, which make no check of the whole plan."""
    if will_train or is_worth_reading(plan, name):
        state, text = start_cell(plan, Cell(name, 0))
        found = differences(plan.checked[name], record_of(state, text), state, text)
    else:
        found = differences_without_reading(plan, name)
    if found:
        raise refusal(plan, found)


def refusal(plan: Plan, found: list[str]) -> UserError:
    return UserError(
        f"it differs from the one of that name in {plan.folder}: {'; '.join(found[:4])}. Undo "
        "that, give it a new name, or start a study in another folder (for a script, --folder). To "
        "train its cells again, add --retrain."
    )
