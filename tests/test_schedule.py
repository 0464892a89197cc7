import numpy as np
import pytest

from babylm import schedule
from babylm.config import Config, TrainingConfig
from babylm.data.batches import Batches
from babylm.data.sequences import Sequences
from babylm.data.stages import Split, Stage
from babylm.recipes import get_recipe
from babylm.schedule import Schedule, count_steps
from babylm.settings import override


def schedules(sizes, settings):
    return schedule.schedules(count_steps(sizes, sizes, settings), settings)


def rates(plan):
    return [plan.factor(step) for step in range(plan.steps)]


@pytest.mark.parametrize(("steps", "warmup"), [(10, 4), (100, 1), (1000, 999)])
def test_the_schedule_equals_its_formula(steps, warmup):
    formula = [min((t + 1) / warmup, (steps - t) / (steps - warmup)) for t in range(steps)]
    assert rates(Schedule.fit(steps, warmup)) == pytest.approx(formula)


def test_without_warm_up_it_starts_at_the_peak():
    assert rates(Schedule.fit(4, 0)) == [1, 0.75, 0.5, 0.25]


def test_shahs_warm_ups_and_one_that_does_not_fit():
    plan = schedules({1: 16_001, 3: 160_000}, TrainingConfig())
    assert plan[1] == Schedule(10_010, 1000)
    assert plan[3] == Schedule(100_000, 10_000, shortened=True)


def test_without_restarts_the_stages_share_one_schedule():
    plan = schedules({1: 16, 2: 80, 4: 64}, TrainingConfig(restart=False, warmup=(0.2,)))
    assert [rate for part in plan.values() for rate in rates(part)] == rates(Schedule(100, 20))


def test_without_decay_the_rate_stays_at_its_peak():
    assert rates(schedules({1: 16}, TrainingConfig(passes=4, warmup=(2,), decay=False))[1]) == [
        0.5,
        1,
        1,
        1,
    ]


@pytest.mark.parametrize("recipe", ["quick", "best"])
@pytest.mark.parametrize("size", [50, 40_000, 10**6])
def test_steps_are_in_proportion_to_passes_whatever_the_corpus(recipe, size):
    settings = [override(get_recipe(recipe).training, {"passes": n}) for n in range(1, 6)]
    steps = [schedules({1: size}, each)[1].steps for each in settings]
    assert steps == [passes * steps[0] for passes in range(1, 6)]


@pytest.mark.parametrize("seed", range(20))
def test_training_steps_are_shared_out_exactly(seed):
    rng = np.random.default_rng(seed)
    sizes = dict(enumerate((10 ** rng.uniform(0, 4, 6)).astype(int).tolist(), 1))
    total = int(rng.integers(6, 500))
    steps = {n: s.steps for n, s in schedules(sizes, TrainingConfig(steps=total)).items()}
    assert sum(steps.values()) == total and min(steps.values()) >= 1
    assert all(abs(steps[n] - total * sizes[n] / sum(sizes.values())) < 6 for n in sizes)


@pytest.mark.parametrize("batch_tokens", [5, 40, 300, 10**6])
def test_batches_of_tokens_are_even_and_a_pass_takes_every_sequence_once(batch_tokens):
    lengths = np.random.default_rng(0).integers(1, 30, 200)
    split = Split(*[Sequences.from_lists([7] * length for length in lengths)] * 2)
    config = Config(training=TrainingConfig(batch_tokens=batch_tokens))
    batches = Batches(Stage(1, split, split, split), config)
    taken = [batches.indices(step) for step in range(batches.in_a_pass)]
    assert sorted(np.concatenate(taken)) == list(range(200)) and all(map(len, taken))
    wanted = min(batch_tokens, (lengths + 2).sum())
    assert all(abs((lengths[batch] + 2).sum() - wanted) <= 32 + wanted / 20 for batch in taken)
