"""Study folders 1 to 3. The new cells of such a study are made as its old ones were."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from babylm.config import Config
from babylm.data import synthetic
from babylm.data.prepare import Text
from babylm.evaluation.tasks import flags_digest
from babylm.hardware import Hardware
from babylm.lab.studies.cell import run_of, settings_as_json
from babylm.lab.studies.gather import request_of, saved_rows
from babylm.lab.studies.plan import Cell, Plan
from babylm.messages import notice
from babylm.model.transformer import TokenTable
from babylm.recipes import RECIPES, get_recipe
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.fingerprint import reference_logits
from babylm.runs.results import Row, method_of, read_rows, save_rows, with_request
from babylm.seeds import derive_seed
from babylm.settings import override
from babylm.training.first_steps import same_steps
from babylm.training.loop import train_step
from babylm.training.optimizer import Optimizer, learning_rate_factor
from babylm.training.registry import make_objectives
from babylm.training.start import first_checkpoint
from babylm.upgrade.masking import RULE
from babylm.upgrade.runs import FORMAT_2, as_it_trained, without_retired
from babylm.upgrade.text import old_text


def plan(content: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Until study.json is next saved, this is done each time that it is read."""
    new = dict(content) if content["format_version"] == 3 else _as_format_3(content, path)
    new["recipes"] = {name: as_it_trained(recipe) for name, recipe in new["recipes"].items()}
    new["checked"] = {name: _record(record) for name, record in new["checked"].items()}
    new["earlier"] = new["earlier"] or FORMAT_2
    for settings in (new["settings"], *new["conditions"].values()):
        if settings.get("masking.rule") == "tokens":
            settings["masking.rule"] = RULE
    if rules := new.get("vary", {}).get("masking.rule"):
        new["vary"]["masking.rule"] = [RULE if rule == "tokens" else rule for rule in rules]
    return new


def _record(record: Mapping[str, Any]) -> dict[str, Any]:
    """Dropout now draws other numbers, so first steps that used it cannot be taken again."""
    new = {**record, "settings": as_it_trained(record["settings"])}
    if record["settings"]["model.dropout"] and "first_steps" in record:
        new["first_steps"] = {"rates": record["first_steps"]["rates"]}
    return new


def _as_format_3(content: Mapping[str, Any], path: Path) -> dict[str, Any]:
    new = {
        key: value for key, value in content.items() if key not in ("defaults", "format_version")
    }
    defaults = content.get("defaults", {})
    if content["format_version"] == 1:
        defaults = {"data.reading_rules": 2, "training.zorro_scoring": None}
        for settings in (new.get("settings", {}), *new.get("conditions", {}).values()):
            for key in ("data.remove", "data.remove_matched"):
                if settings.get(key) == "none":  # It meant no pattern then.
                    settings[key] = None
    old = Plan(path.parent, **new)
    new["earlier"] = {"data.reading_rules": defaults.get("data.reading_rules", 3)}
    new["recipes"] = {name: recipe | defaults for name, recipe in _recipes(old).items()}
    new["checked"] = {
        name: record | {"settings": without_retired(record["settings"])[0]}
        for name, record in old.checked.items()
    }
    with suppress(OSError):  # It may be someone else's study, which we can only read.
        _mark_rows(old)
    return new


def _recipes(old: Plan) -> dict[str, dict[str, Any]]:
    """What its recipes were then, from the settings that each condition did not change."""
    recipes: dict[str, dict[str, Any]] = {}
    for condition in (name for name in old.conditions if name in old.checked):
        name, changed = old.recipe_of(condition), old.settings | old.conditions[condition]
        stored = old.checked[condition]["settings"]
        today = settings_as_json(get_recipe(name) if name in RECIPES else Config())
        then: dict[str, Any] = {"training.average_steps": 0, "training.adam_epsilon": 1e-8}
        then |= {"masking.validation_rule": RULE}
        recipe = recipes.setdefault(name, today | then)
        recipe |= {key: value for key, value in stored.items() if key not in changed}
    return recipes


def _mark_rows(old: Plan) -> None:
    """Give the column `request` to the cells' rows that answer the plan. Nothing else changes."""
    gathered = defaultdict(list)
    for row in read_rows(old.folder, "results"):
        gathered[Cell(row.pop("condition"), row.pop("seed"))].append(row)
    for cell in (cell for cell in old.cells() if cell.condition in old.checked):
        for task in (task for task in old.tasks if not saved_rows(old, cell, task)):
            kind, request = task.partition("=")[0], request_of(old, cell, task)
            folder = run_of(old, cell).results
            for stage in request.stages:
                own, studys = (
                    [row for row in rows if row["stage"] == stage and _answers(old, task, row)]
                    for rows in (read_rows(folder, kind), gathered[cell])
                )
                if rows := _choose(own, [_without(row, old.vary) for row in studys]):
                    save_rows(folder, kind, with_request(rows, flags_digest(kind, request)))


def _without(row: Row, keys: Mapping[str, Any]) -> Row:
    return {key: value for key, value in row.items() if key not in keys}


def _answers(old: Plan, task: str, row: Row) -> bool:
    kind, _, data = task.partition("=")
    if data:
        same_data = Path(data).name == Path(row.get("data", "")).name
    else:
        same_data = row.get("data") in (None, kind, synthetic.NAME)
    usual_limit = {"acquisition": 50}.get(kind)
    same_limit = row["limit"] == (old.limit_of(task) or usual_limit) or kind in (
        "attention",
        "embeddings",
    )
    same_scoring = old.scoring in (None, row.get("scoring", old.scoring)) or kind == "perplexity"
    return (
        row["task"] == kind and same_data and same_limit and same_scoring and "baseline" not in row
    )


def _choose(own: list[Row], studys: list[Row]) -> list[Row]:
    """The study's results.csv says which of a cell's methods was its own, if it got that far.

    It may also have the only rows that are left of a cell whose folder was deleted.
    """

    def score(row: Row) -> tuple:
        return row["subset"], row["metric"], row["value"]

    by_method = defaultdict(list)
    for row in own:
        by_method[repr(sorted(method_of(row).items()))].append(row)
    scores = set(map(score, studys))
    fitting = [rows for rows in by_method.values() if not studys or set(map(score, rows)) <= scores]
    rows = [row for rows in fitting for row in rows]
    is_ambiguous = len({(row["subset"], row["metric"], row.get("text")) for row in rows}) < len(
        rows
    )
    return studys if is_ambiguous or not rows else rows


def cell_settings(
    recipe: Mapping[str, Any], changes: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Both of them without their retired settings, and those settings."""
    (new_recipe, retired), (new_changes, changed) = (
        without_retired(recipe),
        without_retired(changes),
    )
    if changed.get("training.average") == 0 and retired.get("training.average"):
        new_recipe["training.average_steps"] = 0
    return new_recipe, new_changes, retired | changed


def start(config: Config, retired: Mapping[str, Any]) -> tuple[Checkpoint, Text]:
    source = Checkpoint.load(Path(config.init_from)) if config.init_from else None
    text = old_text(config, retired, source.tokenizer if source else None)
    state = replace(first_checkpoint(config, text, source), earlier=dict(retired))
    is_before_format_3 = "data.reading_rules" in retired
    if is_before_format_3 and source is None and config.model.kind in ("transformer", "lstm"):
        model = state.model_with(state.weights)
        # The weights were drawn one after another, and a seed's cells must start alike.
        rng = torch.Generator().manual_seed(derive_seed(config.seed, "weights"))
        for module in model.modules():
            if isinstance(module, nn.Linear | nn.Embedding | TokenTable):
                nn.init.normal_(module.weight, std=config.model.init_std, generator=rng)
        state.weights = model.state_dict()
    return state, text


def same_first_steps(record: Mapping[str, Any], untrained: Checkpoint, text: Text) -> bool:
    """A record of study folder 3 has no fingerprint, but the first steps on its own text."""
    if "first_steps" not in record:
        return True
    config, training = untrained.config, untrained.config.training
    at_peak = override(config, {"training.warmup": 0, "training.decay": False})
    model, stage = untrained.model_with(untrained.weights).train(), text.stages[0]
    objectives = make_objectives(config, stage, text.tokenizer)
    optimizer = Optimizer(model, training, Hardware(torch.device("cpu")))
    losses = [train_step(model, objectives, optimizer, at_peak, stage, step) for step in range(3)]
    answers = reference_logits(model, config, text.tokenizer)
    steps = [(s, step) for s in text.stages for step in (0, s.steps - 1)]
    now = {
        "losses": torch.cat(losses).tolist(),
        "answers": answers[:: 1 + len(answers) // 24].tolist(),
        "rates": [learning_rate_factor(stage, step, training) for stage, step in steps],
    }
    return same_steps(now, record["first_steps"])


def screening(folder: Path) -> None:
    """Move a screening of a698c47 aside, whole. Its scores cannot be mixed with today's.

    It kept no weights to score again, and its removals took away the tokens of the removed words.
    """
    aside = folder / "set-aside"
    aside.mkdir(exist_ok=True)
    for name in ("runs", "effects.csv", "effects.png", "plan.sha256"):  # The last marks the format.
        if (folder / name).exists():
            (folder / name).rename(aside / name)
    notice(f"An earlier release's screening is now in {aside}. Its runs are trained again.")
