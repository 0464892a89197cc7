"""Which objectives a run trains on. To add one, put its class in OPTIONAL (docs/extend.md)."""

from babylm.config import Config
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.messages import UserError, suggest
from babylm.training.objectives import MaskedWords, NextToken, Objective, WordOrder

# In every run, unless the settings give them a weight of 0.
OBJECTIVES: dict[str, type[Objective]] = {
    "masked": MaskedWords,
    "order": WordOrder,
}
BUILT_IN = ("masked", "order", "next_token")

# Only in the runs that ask: by next_token.share, or by --set training.objectives=NAME.
OPTIONAL: dict[str, type[Objective]] = {"next_token": NextToken}


def make_objectives(config: Config, stage: Stage, tokenizer: Tokenizer) -> dict[str, Objective]:
    known = OBJECTIVES | OPTIONAL
    for name in config.training.objectives:
        if name not in known:
            raise UserError(
                f"training.objectives names {name!r}, which this code does not define. Add it to "
                f"OPTIONAL in babylm/training/registry.py. {suggest(name, OPTIONAL)}"
            )
    objectives = {}
    for name in [*OBJECTIVES, "next_token", *config.training.objectives]:
        objective = known[name](config, stage, tokenizer)
        if name in ("masked", "next_token"):
            objective.negatives = config.training.negatives
        if objective.weight():
            objectives[name] = objective
    return objectives


def added_objectives(config: Config, stage: Stage, tokenizer: Tokenizer) -> tuple[str, ...]:
    """The names of the user's own objectives that the run would train on."""
    return tuple(name for name in make_objectives(config, stage, tokenizer) if name not in BUILT_IN)
