"""Is a language that comes late learned less well? (Constantinescu et al. 2025)

Every model hears the same number of French words, a fifth of all that it hears. They are spread
from birth, from age two, or from age three, until the end. Give French speech as --second.

Prediction, if there is a critical period: the later French begins, the more its words surprise.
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
    later = sum(count for stage, count in words.items() if stage >= first_stage)
    if later < exposure:
        raise babylm.UserError(
            f"{name} needs a fifth of the corpus's words to come that late, and it has {later:,} "
            f"of {5 * exposure:,.0f}. Give a --corpus with more speech to older children."
        )
    shares = [0] * (first_stage - 1) + [exposure / later]
    onsets[name] = {"data.mix": french, "data.mix_share": shares}

rows = babylm.study(**options, conditions=onsets, tasks=["perplexity"])

print(f"\nHeld-out nats per word, after {exposure:,.0f} words of the second language:")
for row in rows:
    if row["subset"].startswith("corpus:") and row["metric"] == "nats_per_word":
        print(f"  {row['subset']}, {row['condition']}: {row['mean']:.2f}")
print(f"Figures: {Path(options['folder'], 'report.html')}")
