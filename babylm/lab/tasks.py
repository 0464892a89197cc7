"""The lab's tasks. Importing this file adds them to the core's TASKS, as a student's script may."""

from functools import partial

from babylm.evaluation.tasks import TASKS, VARIANTS, Task
from babylm.lab import ngrams  # noqa: F401 (it adds the n-grams to BASELINES)
from babylm.lab.ablate import ablate
from babylm.lab.acquisition import acquisition
from babylm.lab.child_speech import child_speech
from babylm.lab.designs.contrasts import balanced, contrasts
from babylm.lab.generate import generate
from babylm.lab.morphemes import morphemes
from babylm.lab.over_steps import SUFFIX, over_steps
from babylm.lab.patch import patch
from babylm.lab.probe import probe
from babylm.lab.read_recording import Recorded, read_recording
from babylm.lab.recording import recording
from babylm.lab.wordbank import read_wordbank
from babylm.settings import override

_looking_inside = partial(Task, reusable=True, has_details=False, takes_rows=True)
LAB_TASKS = {
    "contrasts": Task(contrasts, chance=0.5, takes_rows=True, reusable=True),
    "balanced": Task(balanced, chance=0.5, balanced=True, reusable=True),
    "acquisition": Task(
        acquisition,
        data="wordbank",
        also_fetches=("concreteness",),
        last_stage_only=True,
        needs_training=True,
        check_data=lambda path, options: read_wordbank(path),
    ),
    "morphemes": Task(morphemes, chance=0.5, reusable=True, needs_real_order=True),
    "child-speech": Task(child_speech, needs_real_order=True),
    "recording": Task(
        recording,
        needs_real_order=True,
        needs_training=True,
        check_data=lambda path, options: read_recording(path, override(Recorded(), options)),
    ),
    "probe": _looking_inside(probe, needs_real_order=True),
    "ablate": _looking_inside(ablate, needs_transformer=True),
    "patch": _looking_inside(patch, needs_real_order=True),
    "generate": Task(generate, kept=False, last_stage=True),
}
for name, task in LAB_TASKS.items():
    TASKS.setdefault(name, task)  # A script may have put its own there first.


VARIANTS[SUFFIX] = over_steps
