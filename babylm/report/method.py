"""A paragraph for a paper's Method section, made from a group's runs."""

from pathlib import Path

from babylm.data import synthetic
from babylm.data.manipulations import describe_manipulations
from babylm.report.groups import PAIR_TASKS, Group, words_by_stage
from babylm.runs.folder import Run
from babylm.runs.results import Row

_CORPORA = {
    "aochildes": "AO-CHILDES (Huebner and Willits 2021), from CHILDES (MacWhinney 2000)",
    "books": "public-domain books from the CLiC corpora (Mahlberg et al.)",
    synthetic.NAME: "babylm's synthetic corpus",
}
_TESTS = {
    "zorro": "Zorro (Huebner et al. 2021)",
    "blimp": "BLiMP (Warstadt et al. 2020)",
    "fit-clams-fr": "FIT-CLAMS (Padovani et al. 2025)",
    "glue": "GLUE (Wang et al. 2018)",
    "acquisition": (
        "children's word learning in Wordbank (Frank et al. 2017; Chang and Bergen 2022)"
    ),
    "morphemes": "the morphemes of Brown (1973)",
    "word-order": "word-order errors (Fung et al.)",
}
_KINDS = {"transformer": "a Transformer", "lstm": "an LSTM"}
_REASONS = {
    "by data.remove": "matching the pattern",
    "by data.remove_matched": "for the control",
    "repeated transcript": "whole transcripts, as repeats",
}
_SCORINGS = {
    "holistic": "holistic scoring (Huebner et al. 2021)",
    "pll": "pseudo-log-likelihood (Salazar et al. 2020)",
    "pll-word": "within-word pseudo-log-likelihood (Kauf and Ivanova 2023)",
    "causal": "summed next-token surprisal",
}


def method_paragraph(group: Group) -> str:
    launches = [launch for run in group.runs for launch in run.meta().get("launches", [])]
    versions = sorted({launch["versions"]["babylm"] for launch in launches})
    seeds = [str(seed) for seed in sorted(run.config().seed for run in group.runs)]
    digests = sorted({launch["code"] for launch in launches if launch.get("code")})
    code = f" (code {', '.join(digests)})" if digests else ""
    used = (
        f"We used babylm {' and '.join(versions)}{code}, after Shah's age-ordered BabyBERTa "
        "(Huebner et al. 2021)."
    )
    runs = (
        f"There was one run, with seed {seeds[0]}."
        if len(seeds) == 1
        else f"There were {len(seeds)} runs, with seeds {', '.join(seeds)}."
    )
    return " ".join(filter(None, [used, _corpus(group), _model(group), runs, _tests(group)]))


def _last_stage(group: Group) -> tuple[int, int]:
    """The stage that the paragraph is about, and the steps up to its end.

    They are taken from the log, which stays when the checkpoints are deleted.
    """
    ends = {r["stage"]: r["step"] for r in group.runs[0].metrics() if r["event"] == "validation"}
    stage = max(ends, default=0) if group.last_tested is None else group.last_tested
    return stage, ends.get(stage, 0)


def _corpus(group: Group) -> str:
    run, data = group.runs[0], group.config.data
    meta, (stage, _) = run.meta(), _last_stage(group)
    name = _CORPORA.get(data.corpus) or Path(data.corpus).name
    if data.corpus not in _CORPORA and "childes" in name.lower():
        name += " (CHILDES; MacWhinney 2000)"
    chosen = {
        "transcripts": data.include,
        "speakers": data.roles,
        "language": data.language and [data.language],
    }
    only = "; ".join(f"{what} {', '.join(names)}" for what, names in chosen.items() if names)
    words = sum(row["words"] for row in meta.get("corpus", []))
    text = f"The corpus was {name}{f' ({only})' if only else ''}, with {words:,} words selected."
    if left_out := meta.get("left_out"):
        counts = "; ".join(f"{n:,} ({_REASONS.get(why, why)})" for why, n in left_out.items())
        text += f" Over all of its ages, these many utterances were left out: {counts}."
    dose_stage = data.add_stage or max(words_by_stage(run), default=0)
    text = " ".join([text, *describe_manipulations(data, stage >= dose_stage)])
    heard = sum(n for s, n in words_by_stage(run).items() if s <= stage)
    if stage and (stages := max(words_by_stage(run), default=0)) > 1:
        by_age = data.order == "age"  # in another order, a stage is an amount, and no age
        order = "in order of age" if by_age else f"in the order `{data.order}`"
        ages = _ages_heard(group, stage if by_age else stages)
        text += f" Speech to children of {ages} was"
        text += f" presented {order}, in stages"
        text += "." if by_age or stage == stages else f", up to stage {stage} of {stages}."
    about = "" if "words_heard" in meta else "at most "
    return text + f" By stage {stage}, the training text held {about}{heard:,} words."


def _ages_heard(group: Group, last_stage: int) -> str:
    """The ages that the transcripts really span, where the run has recorded them."""
    meta, edges = group.runs[0].meta(), group.config.data.age_edges
    spans = [span for n, span in meta.get("months", {}).items() if int(n) <= last_stage]
    first = min((row["stage"] for row in meta.get("corpus", [])), default=1)
    recorded_from = min(map(min, spans), default=0) // 6 / 2  # in years, to the half year below
    youngest = max(edges[first - 1], recorded_from)
    text = f"{youngest:g} to {edges[last_stage]:g} years"
    if spans:
        text += f" (recorded at {min(map(min, spans)):.0f} to {max(map(max, spans)):.0f} months)"
    return text


def _model(group: Group) -> str:
    config, run = group.config, group.runs[0]
    model, training, share = config.model, config.training, config.next_token.share
    _, steps = _last_stage(group)
    masking = config.masking
    redrawn = " until an utterance had at least one" if masking.rule == "tokens" else ""
    masked = (
        f"masked tokens (selected at a rate of {masking.rate:.0%}{redrawn}, with "
        f"{masking.unchanged:.0%} of them unchanged and {masking.random:.0%} made random)"
    )
    aims = []
    if share < 1:
        rule = config.masking.rule
        aims.append(masked if rule == "tokens" else f"{masked}, by the rule {rule}")
    if share > 0:
        aims.append(f"next tokens ({share:.0%} of each batch)")
    if config.word_order.enabled:
        aims.append("word-order errors (Fung et al.)")
    aims += training.objectives
    optimizer = "AdamW" if training.optimizer == "adamw" else "Muon (Jordan et al. 2024) and AdamW"
    kind = _KINDS.get(model.kind, f"a model of the kind {model.kind}")
    batch = f"{training.batch_size} sequences"
    if training.batch_tokens:
        batch = f"about {training.batch_tokens:,} tokens"
    sentences = [
        f"The model (recipe {config.recipe}) was {kind} of {model.layers} layers and width "
        f"{model.width}{_sizes(run)}."
    ]
    if config.init_from:
        start = "/".join(Path(config.init_from).parts[-2:])
        sentences.append(f"It started from the weights and tokenizer of another run, {start}.")
    sentences.append(
        f"It was trained on {' and '.join(aims)}, for {steps:,} steps of {batch}, by "
        f"{optimizer} at a peak rate of {training.learning_rate:g}."
    )
    if passes := sorted(
        {f"{round(n, 1):g}" for n in run.meta().get("passes", {}).values()}, key=float
    ):
        span = passes[0] if len(passes) == 1 else f"{passes[0]} to {passes[-1]}"
        noun = "pass" if span == "1" else "passes"
        sentences.append(f"Each stage made {span} {noun} over its text.")
    if training.average_steps:
        sentences.append("A running average of its weights was tested.")
    return " ".join(sentences)


def _sizes(run: Run) -> str:
    meta = run.meta()
    text = f", with {meta['parameters']:,} parameters" if "parameters" in meta else ""
    if vocabulary := meta.get("vocabulary"):
        tokens = "stem and ending vocabulary" if vocabulary["stems"] else "byte-level BPE"
        text += f" and a {tokens} of {vocabulary['size']:,} tokens"
    return text


def _tests(group: Group) -> str:
    rows = (row for found in group.results.values() for row in found if not row.get("baseline"))
    if not (tests := list(dict.fromkeys(map(_test, rows)))):
        return ""
    pairs = PAIR_TASKS & group.results.keys()
    ngrams = (
        " Ties count half. Baselines are interpolated Kneser-Ney n-grams (Chen and Goodman "
        "1998) of the same training text."
    )
    text = f"It was tested on: {'; '.join(tests)}."
    return text + ngrams if pairs else text


def _test(row: Row) -> str:
    own = (
        f"minimal pairs ({Path(str(row.get('data'))).name})"
        if row["task"] == "pairs"
        else row["task"]
    )
    name = _TESTS.get(row.get("data", "")) or _TESTS.get(row["task"], own)
    name += f", at most {row['limit']} items a subset" if row.get("limit") else ""
    return name + (f", by {_SCORINGS[row['scoring']]}" if row.get("scoring") in _SCORINGS else "")
