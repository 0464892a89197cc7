"""Is a language that comes late learned less well? (Constantinescu et al. 2025)

Every model hears the same number of French words, a fifth of all that it hears. They are spread
from birth, from age two, or from age three, until the end. Give French speech as --second.

Prediction, if there is a critical period: the later French begins, the higher its perplexity.
"""

from pathlib import Path

import babylm

options = babylm.experiment_options(__doc__, words=300_000, second="childes-french")
french = options.pop("second")

options["settings"] = {"data.age_edges": "0,2,3,6"} | options["settings"]
words = babylm.words_by_stage(options["recipe"], options["corpus"], options["settings"])
exposure = sum(words.values()) / 5

onsets = {}
for name, first_stage in (("from-birth", 1), ("from-two", 2), ("from-three", 3)):
    share = exposure / sum(count for stage, count in words.items() if stage >= first_stage)
    shares = [0] * (first_stage - 1) + [share]
    onsets[name] = {"data.mix": french, "data.mix_share": shares}

rows = babylm.study(**options, conditions=onsets, tasks=["perplexity"])

print(f"\nHeld-out perplexity, after {exposure:,.0f} words of the second language:")
for row in rows:
    if row["subset"].startswith("corpus:") and row["metric"] == "perplexity":
        print(f"  {row['subset']}, {row['condition']}: {row['mean']:.1f}")
print(f"Figures: {Path(options['folder'], 'report.html')}")
