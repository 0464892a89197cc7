"""The designs of psycholinguistics: a critical region, a 2 by 2 interaction, or a choice.

Each item has a sentence for each condition. A prediction says how their surprisals should compare.
Without one, the conditions compete, and the least surprising is chosen.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from babylm.data.downloads import locate
from babylm.evaluation.artefacts import add_flag
from babylm.evaluation.breakdown import groups_by
from babylm.evaluation.pairs import require_english
from babylm.evaluation.request import Request
from babylm.lab.designs.balanced import BALANCED, balanced_design
from babylm.lab.designs.items import Design, items_of_rows, read_design
from babylm.lab.designs.trials import Options, Trial, columns_of, make_trials, score_trials
from babylm.messages import UserError, notice
from babylm.runs.results import Result, Row


def balanced(request: Request) -> Iterator[Result]:
    if request.data or request.rows is not None:
        raise UserError("balanced is our own suite. For yours, use the task contrasts.")
    if request.learner is None:
        require_english(request.load(request.stages[0]), BALANCED, "Give your own to contrasts.")
    return contrasts(replace(request, data=BALANCED), BALANCED)


def contrasts(request: Request, task: str = "contrasts") -> Iterator[Result]:
    options = request.options(Options())
    design = _design(request)
    method: Row = {"limit": request.limit, "data": request.data_name()}
    if changes := request.changed(Options()):
        method["options"] = changes
    for subject in request.subjects(task):
        trials = make_trials(design, options, request.limit)
        groups = groups_by(options.by, [columns_of(trial.item) for trial in trials])
        score_trials(trials, subject, request, options)
        result = Result(task, subject.stage, subject.method | method)
        _summarise(result, trials)
        for subset, members in groups.items():
            _add_scores(result, subset, [trials[number] for number in members])
        credits = [(t.subset, t.correct if t.scored and t.predictions else None) for t in trials]
        for name in trials[0].flags:
            flags = np.array([trial.flags[name] for trial in trials])
            add_flag(result, name, flags, credits, warn=request.is_last(subject))
        result.items = [row for trial in trials for row in _item_rows(trial)]
        yield result


def _design(request: Request) -> Design:
    if request.rows is not None:
        return {"rows": items_of_rows(request.rows, "data")}
    if not request.data:
        raise UserError("contrasts needs --data: a table with item, condition and sentence.")
    return balanced_design() if request.data == BALANCED else read_design(locate(request.data))


def _summarise(result: Result, trials: list[Trial]) -> None:
    """Subset `all` is the mean over the files, whatever their sizes."""
    scored = [trial for trial in trials if trial.scored]
    if not scored:
        raise UserError("Every item is longer than the model's limit. Give shorter sentences.")
    if trials[0].predictions:
        for subset in dict.fromkeys(trial.subset for trial in scored):
            _add_scores(result, subset, [trial for trial in scored if trial.subset == subset])
        result.add_means(lambda metric: True)
    else:
        _add_scores(result, "", scored)
        subsets = dict.fromkeys(trial.subset for trial in scored)
        for subset in subsets if len(subsets) > 1 else ():
            _add_scores(result, subset, [trial for trial in scored if trial.subset == subset])
    result.add("all", "ties", sum(trial.tied for trial in scored), len(scored))
    result.add("all", "too_long", len(trials) - len(scored), len(trials))
    if len(scored) < len(trials):
        notice(f"Items over the model's limit, and not scored: {len(trials) - len(scored)}.")


def _add_scores(result: Result, subset: str, trials: Iterable[Trial]) -> None:
    trials = [trial for trial in trials if trial.scored]
    if trials and trials[0].predictions:
        result.add(subset, "accuracy", float(np.mean([t.correct for t in trials])), len(trials))
        result.add(subset, "effect", float(np.mean([t.effect for t in trials])), len(trials))
        return
    wins = {name: 0.0 for trial in trials for name in trial.item.regions}
    for chosen in (trial.chosen for trial in trials):
        for name in chosen:
            wins[name] += 1 / len(chosen)  # Conditions that tie share the item.
    for name, count in wins.items():
        label = f"chosen:{name}, {subset}" if subset else f"chosen:{name}"
        offered = sum(name in trial.item.regions for trial in trials)
        result.add(label, "share", count / offered, offered)


def _item_rows(trial: Trial) -> Iterator[Row]:
    outcome: Row = {"correct": None, "effect": None} if trial.predictions else {"chosen": None}
    if trial.scored and trial.predictions:
        outcome = {"correct": trial.correct, "effect": trial.effect}
    elif trial.scored:
        outcome = {"chosen": "/".join(trial.chosen)}
    for name, regions in trial.item.regions.items():
        for region, text in enumerate(regions, 1):
            row: Row = {"subset": trial.subset, "item": trial.item.name, "condition": name}
            row |= {"region": region, "text": text}
            for column, part in (("surprisal", region), ("sentence_surprisal", None)):
                row[column] = None if np.isnan(nats := trial.nats[name, part]) else nats
            row |= outcome | trial.flags
            users = trial.item.columns[name]
            yield row | {f"user_{key}" if key in row else key: users[key] for key in users}
