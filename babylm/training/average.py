"""A running average of the weights, which is then what gets tested.

At a constant learning rate the weights keep jittering, and their average is about as good as if
the rate had just decayed. So every stage ends with a finished model, and none is taught less for
coming late. The average starts afresh in each stage, and covers about its last
`training.average_steps` steps, so it reflects the age just heard.
"""

from babylm.runs.checkpoint import Checkpoint


def update_average(state: Checkpoint) -> None:
    """Move the average a little towards the weights. After a stage's first step, it equals them."""
    share = 1 / min(state.stage_step, state.config.training.average_steps)
    before = state.averaged_weights or state.weights
    state.averaged_weights = {
        name: before[name].to(now.device).lerp(now, share) if now.is_floating_point() else now
        for name, now in state.weights.items()
    }
