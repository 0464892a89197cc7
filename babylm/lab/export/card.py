"""An export's model card: how the model was trained, on whose speech, and how it scored.

It is for publishing, so it names none of the user's own files.
"""

import re
from pathlib import PurePath

from babylm import __version__
from babylm.data import synthetic
from babylm.data.downloads import TERMS
from babylm.data.letters import PHONEMES
from babylm.data.prepare import LEARNED
from babylm.recipes import RECIPES, get_recipe
from babylm.runs.checkpoint import without_paths
from babylm.runs.folder import Run
from babylm.runs.results import format_value, read_rows
from babylm.runs.trained import Trained, weights_name
from babylm.settings import PATHS, flatten

CHILDES = (
    "Transcripts from CHILDES (MacWhinney 2000). CC BY-NC-SA: no commercial use; cite CHILDES and "
    "each corpus that you use."
)
CONTINUED = (
    "**It started from another model's weights,** and this card covers only the training after "
    "that. The terms of that model's corpus apply too. For CHILDES, they allow no commercial use."
)
NORMAL_FORM = "The tokenizer puts text in lower case, with a space before each punctuation mark."
AS_WRITTEN = "The tokenizer takes phonemes as they are written, one symbol for each."
SCORES = {  # the tests whose items are public, and what the card gives of each
    "zorro": ("accuracy", "agreement_accuracy"),
    "blimp": ("accuracy",),
    "balanced": ("accuracy",),
    "pairs": ("accuracy",),
    "perplexity": ("perplexity_new", "nats_per_word_new"),
}
CARD = """\
---
library_name: transformers
pipeline_tag: {pipeline}
tags: [babylm, language-acquisition]
---

# A small language model of what children hear

This {kind} has {parameters:,} parameters, and {objective}. It was trained with
babylm, a lab for how such models learn grammar, and exported by version {version}. It is for
research: it knows little, and may repeat what it heard.

## Using it

```python
from transformers import AutoModelFor{head}, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(FOLDER{trust})
model = AutoModelFor{head}.from_pretrained(FOLDER{trust})
logits = model(**tokenizer("The dogs are big.", return_tensors="pt")).logits
```

{form}
{ends}
It was trained on texts of up to {max_tokens} tokens.{marks}

## Training

| | |
|---|---|
| Recipe | `{recipe}`{changes} |
| Seed | {seed} |
| Stage | {stage}, after {step:,} steps |
| Words in its training text | {words} |

{terms}

## Scores

{scores}
"""


def model_card(trained: Trained, run: Run, is_roberta: bool) -> str:
    config = trained.config
    heard = run.meta().get("words_heard", {})
    words = sum(count for stage, count in heard.items() if int(stage) <= (trained.stage or 0))
    marks = trained.origin.speech.get("marks") if trained.origin else None
    ends = "It adds `<s>` and `</s>`."
    if trained.causal:
        ends = "It adds `<s>`. babylm also scores the `</s>` after a sentence, so append that too."
    elif config.next_token.share and not is_roberta:
        ends += " `AutoModelForCausalLM` loads it too. To generate, leave the `</s>` off."
    terms = [_terms(corpus) for corpus in (config.data.corpus, config.data.mix) if corpus]
    terms += [CONTINUED] if config.init_from else []
    return CARD.format(
        pipeline="text-generation" if trained.causal else "fill-mask",
        kind={"transformer": "Transformer", "lstm": "LSTM"}.get(config.model.kind, "model"),
        parameters=sum(parameter.numel() for parameter in trained.model.parameters()),
        objective="predicts the next token" if trained.causal else "predicts masked tokens",
        version=__version__,
        head="CausalLM" if trained.causal else "MaskedLM",
        trust="" if is_roberta else ", trust_remote_code=True",
        form=AS_WRITTEN if config.data.tokenizer == PHONEMES else NORMAL_FORM,
        ends=ends,
        max_tokens=config.model.max_tokens,
        marks=f" The only marks that it heard often are {_code(' '.join(marks))}." if marks else "",
        recipe=config.recipe,
        changes=_changes(trained),
        seed=config.seed,
        stage=trained.stage,
        step=trained.step or 0,
        words=f"{words:,}" if heard else "not recorded",
        terms="\n\n".join(terms),
        scores=_scores(trained, run),
    )


def _code(text: str) -> str:
    """Text that Markdown shows as it is, even in a table."""
    return "`" + re.sub(r"[`|\r\n]", " ", text) + "`"


def _changes(trained: Trained) -> str:
    """The settings that differ from its recipe's."""
    config = without_paths(trained.config)
    if config.recipe not in RECIPES:
        return ""
    usual, own = flatten(get_recipe(config.recipe)), flatten(config)
    public = (None, synthetic.NAME, *TERMS, *LEARNED)
    changes = [
        _code(f"{key}={'(a file)' if key in PATHS and value not in public else value}")
        for key, value in own.items()
        if value != usual[key] and key not in ("seed", "data.corpus")
    ]
    edited = ["edited code"] if trained.origin and trained.origin.edited else []
    return f", with {', '.join(changes + edited)}" if changes or edited else ""


def _terms(corpus: str) -> str:
    if corpus == synthetic.NAME:
        return "The corpus is babylm's made-up toy grammar, and has no real speech."
    terms = CHILDES if PurePath(corpus).name.startswith("childes") else TERMS.get(corpus)
    if terms:
        return f"The corpus and its terms: {terms}"
    return (
        "The corpus is its trainer's own, and babylm does not know its terms. If it comes from "
        "CHILDES, it is CC BY-NC-SA, which allows no commercial use."
    )


def _scores(trained: Trained, run: Run) -> str:
    """The saved results of these very weights."""
    lines, weights = [], weights_name(trained)
    for task, metrics in SCORES.items():
        for row in read_rows(run.results, task):
            is_own = row.get("weights") == weights and not row.get("baseline")
            is_public = row.get("data") in (None, task, synthetic.NAME) and not row.get("options")
            if is_own and is_public and row["subset"] == "all" and row["metric"] in metrics:
                items = f"{row['n']:,}" + (" (a sample)" if row["limit"] else "")
                value = format_value(row["metric"], row["value"])
                cells = [row.get("data", task), row["metric"], value, row.get("scoring", ""), items]
                lines.append(f"| {' | '.join(cells)} |")
    if not lines:
        return "It had taken no public test when it was exported."
    return "\n".join(["| Test | Measure | Score | Scoring | Items |", "|---" * 5 + "|", *lines])
