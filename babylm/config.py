"""Every setting of a run. `--set section.key=value` changes one; recipes.py names whole sets.

The defaults are Shah's experiment. Each says where it comes from: [Shah] or [Fung] for a paper,
[BabyBERTa] for that model's code, [ours] for our own choice. A run saved before a setting existed
opens with its default, so a new setting's default must keep the old behaviour.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from babylm.messages import UserError
from babylm.settings import flatten

ENDS = 2  # tokens around every sequence that the model reads: <s> and </s>


@dataclass(frozen=True)
class DataConfig:
    corpus: str = "aochildes"  # [Shah] a data set's name, a folder, a zip or a file
    format: str | None = None  # None: by each file's extension and columns
    tokenizer: str = "babyberta-tokenizer"  # [Shah] a name, a file, "train" or "stems"
    vocab_size: int = 8192  # [BabyBERTa] the most tokens, or stems, that are learned
    order: Literal["age", "reversed", "shuffled"] = "age"  # [Shah]; the other two are controls
    age_edges: tuple[float, ...] = (0, 1, 2, 3, 4, 5, 6)  # [Shah] years; n + 1 edges, n stages
    age_unit: Literal["days", "months"] | None = None  # of childes-db ages; None: by their size
    exclude_roles: tuple[str, ...] = (  # children [AO-CHILDES], and what is not a person [ours]
        *("Target_Child", "Child"),
        *("Environment", "Media", "Non_Human", "Text", "Toy"),
    )
    as_spoken: bool = False  # [ours] keep CHAT's repetitions and unreplaced forms
    min_items: int = 1  # [Shah] shortest utterance kept, in words and punctuation marks
    distinct: bool = False  # train on each utterance only at the age when it is first heard
    train_fractions: tuple[float, ...] = (0.9, 0.95, 0.95, 0.95, 0.9, 0.9)  # [Shah] by stage
    test_fraction: float = 0.0  # [Shah] has no test split; validation gets the rest
    chunks: bool = False  # train on running text cut to the model's limit, as [Fung] does
    train_tokens: int | None = None  # size of a nested subset of the training text; None: all
    include: tuple[str, ...] = ()  # globs on transcripts' names, such as Brown/Adam/*; none: all
    roles: tuple[str, ...] = ()  # train on these roles only, in place of exclude_roles
    language: str | None = None  # such as fra, or eng,fra; None: every transcript's own
    remove: str | None = None  # training leaves out the utterances that match this pattern
    remove_matched: str | None = None  # its control: as many, and as long, that do not match
    reading_rules: int = 3  # how files become text; an older run keeps the rules that it had
    thin_under: int = 0  # a large corpus trains on one in four of its utterances of fewer tokens
    new_words: tuple[str, ...] = ()  # each gets a token of its own, whether or not it is heard
    train_words: int | None = None  # train on this many words, counted after the filters
    match_in: str = "text"  # where the removal's pattern is sought: a tier such as gra, or a column
    add: str | None = None  # a file of your own sentences, one a line
    add_count: int | None = None  # how often one of them is heard, in all; None: each line once
    add_stage: int | None = None  # the stage in which they are heard; None: the last
    mix: str | None = None  # a second corpus, which takes the place of some of the first
    mix_share: tuple[float, ...] = (0.5,)  # its share of each stage's words
    transform: str | None = None  # a key of TRANSFORMS in data/transforms.py


@dataclass(frozen=True)
class ModelConfig:
    """[BabyBERTa] throughout: a small RoBERTa."""

    layers: int = 8
    width: int = 256
    heads: int = 8
    feed_forward: int = 1024
    max_tokens: int = 128  # <s> and </s> included
    dropout: float = 0.1
    init_std: float = 0.02
    norm_epsilon: float = 1e-5
    norm: Literal["post", "pre"] = "post"
    positions: Literal["learned", "rotary"] = "learned"
    activation: Literal["gelu", "swiglu"] = "gelu"
    endings: int = 0  # tokens that end in the same 1, 2, ... this many letters share a vector
    attention: Literal["auto", "sdpa", "manual"] = "auto"  # auto: SDPA on CUDA only
    neighbours: bool = False  # each block first adds a learned part of the tokens on either side
    head_layer: bool = True  # the word head has a dense layer and a GELU of its own
    kind: str = "transformer"  # a key of MODELS in model/registry.py

    @property
    def max_length(self) -> int:
        """The most tokens that a text may have, besides <s> and </s>."""
        return self.max_tokens - ENDS


@dataclass(frozen=True)
class MaskingConfig:
    rate: float = 0.15  # [BabyBERTa] share of tokens selected
    random: float = 0.1  # [BabyBERTa] share of those that become another token
    unchanged: float = 0.0  # [Shah] share left as they are (RoBERTa: 0.1); the rest become <mask>
    rule: str = "tokens"  # [BabyBERTa] a key of MASKING_RULES in data/masking.py


@dataclass(frozen=True)
class NextTokenConfig:
    share: float = 0.0  # of each batch that predicts the next token; 0 is a masked model, 1 a GPT


@dataclass(frozen=True)
class WordOrderConfig:
    enabled: bool = False
    layer: int = 5  # [Fung] the head reads <s> after this block, counted from 1
    head_width: int = 768  # [Fung]
    weight: float = 1.0  # [Fung] the two losses are summed
    corruption: str = "swap"  # [Fung] a key of CORRUPTIONS in data/swaps.py
    swap_rate: float = 0.1  # [ours] a corrupted text gets from one swap up to this many per word
    batch_size: int | None = None  # None: as many texts as in a masked batch
    chunk_share: float = 0.5  # [ours] with data.chunks, the share of chunks; the rest are sentences
    short_tokens: int | None = None  # a sentence k times this long is drawn k times less often


@dataclass(frozen=True)
class TrainingConfig:
    batch_size: int = 16  # [Shah] sequences in one update, over all processes
    accumulate: int = 1  # each process takes its share of a batch in this many pieces
    passes: int = 10  # [Shah] per stage, with fresh masks
    optimizer: Literal["adamw", "muon"] = "adamw"  # [Shah]
    learning_rate: float = 1e-4  # [Shah] the peak
    warmup: tuple[float, ...] = (1000, 9000, 150_000, 7000, 2000, 0)  # [Shah] steps; under 1: share
    restart: bool = True  # [Shah] each stage has a new optimizer and schedule; else they run on
    weight_decay: float = 0.0  # [BabyBERTa]
    clip: float = 1.0  # [BabyBERTa] largest norm of the gradient
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    validation_limit: int = 2000  # [ours] sequences per age behind each perplexity
    quick_pairs: int = 200  # [ours] pairs per paradigm in the score after each stage; 0: no score
    snapshots: tuple[int, ...] = (10, 30, 100, 300, 1000, 3000, 10_000)  # steps, for `acquisition`
    log_every: int = 100  # steps
    save_every: float = 120.0  # seconds
    objectives: tuple[str, ...] = ()  # of your own, by their names in training/registry.py
    decay: bool = True  # [Shah] after its warm-up the rate falls to 0; else it stays at its peak
    average: float = 0.0  # test the mean weights of about the run's last 1/this steps; 0: off
    min_steps: int = 0  # a small corpus gets up to five times the passes, to reach this many steps
    negatives: int = 0  # rival tokens in a sampled softmax, besides the batch's own; 0: all of them
    order_head_rate: float = 1.0  # the order head's share of the rate; a high one kills its units
    average_steps: int = 0  # test the mean weights of about this many of the stage's last steps
    batch_tokens: int | None = None  # a batch holds about this many tokens, in place of batch_size
    steps: int | None = None  # in all, shared among the stages by their size, in place of passes
    zorro_scoring: str | None = None  # its default in this run; None: as in Shah, if that suits


@dataclass(frozen=True)
class Config:
    recipe: str = "age-ordered"
    seed: int = 0
    init_from: str | None = None  # another run's stage-N.pt
    data: DataConfig = DataConfig()
    model: ModelConfig = ModelConfig()
    masking: MaskingConfig = MaskingConfig()
    word_order: WordOrderConfig = WordOrderConfig()
    training: TrainingConfig = TrainingConfig()
    next_token: NextTokenConfig = NextTokenConfig()


def for_stage(values: tuple[float, ...], stage: int) -> float:
    """A setting that is given by stage. Its last value serves for all later stages."""
    return values[min(stage, len(values)) - 1]


POSITIVE = """
    data.vocab_size data.min_items data.train_tokens model.layers model.width model.heads
    model.feed_forward model.init_std model.norm_epsilon masking.rate word_order.layer
    word_order.head_width word_order.batch_size word_order.short_tokens training.batch_size
    training.accumulate training.passes training.learning_rate training.clip
    training.validation_limit training.log_every data.reading_rules training.batch_tokens
    training.steps data.train_words data.add_stage
"""
SHARES = """
    data.test_fraction masking.rate masking.random masking.unchanged word_order.swap_rate
    word_order.chunk_share next_token.share
"""
_MOST = {  # far above any use, and low enough to refuse a slip before it fills the memory
    "data.vocab_size": 1_000_000,
    "data.reading_rules": 3,
    "model.layers": 200,
    "model.width": 16_384,
    "model.feed_forward": 65_536,
    "model.max_tokens": 16_384,
    "model.endings": 20,
    "word_order.head_width": 16_384,
    "word_order.batch_size": 100_000,
    "training.passes": 1_000_000,
    "training.steps": 100_000_000,
    "training.batch_size": 100_000_000,
}


def check(config: Config) -> Config:
    """Refuse settings that cannot work, before anything is read or written."""
    values = flatten(config)

    def need(condition: bool, key: str, rule: str) -> None:
        if not condition:
            raise UserError(f"{key} is {values[key]}, but must be {rule}. Use --set {key}=VALUE.")

    for key, value in values.items():
        numbers = value if isinstance(value, tuple) else (value,)
        need(all(x >= 0 for x in numbers if isinstance(x, int | float)), key, "0 or more")
    for key in POSITIVE.split():
        need(values[key] != 0, key, "above 0")
    for key in SHARES.split():
        need(values[key] <= 1, key, "from 0 to 1")

    for key, most in _MOST.items():
        need((values[key] or 0) <= most, key, f"{most:,} at most")

    data, model, masking = config.data, config.model, config.masking
    rising = len(data.age_edges) > 1 and all(a < b for a, b in pairwise(data.age_edges))
    need(rising, "data.age_edges", "two or more rising ages, in years")
    fits = [0 < fraction < 1 - data.test_fraction for fraction in data.train_fractions]
    need(any(fits) and all(fits), "data.train_fractions", "above 0, and leave some for validation")
    need(0 <= max(data.mix_share, default=2) <= 1, "data.mix_share", "shares from 0 to 1")
    need(bool(data.mix) or data.mix_share == DataConfig.mix_share, "data.mix", "a second corpus")
    need(bool(data.add) or not data.add_count, "data.add", "the file whose sentences are added")
    need(not (data.add and data.chunks), "data.chunks", "false, since data.add swaps utterances")
    one_budget = not (data.train_words and data.train_tokens)
    need(one_budget, "data.train_tokens", "none, since data.train_words is set")
    need(len(config.training.warmup) > 0, "training.warmup", "one or more numbers")
    if model.kind == "transformer":
        divides = model.width % model.heads == 0
        need(divides, "model.heads", f"a divisor of model.width, {model.width}")
        even = model.width // model.heads % 2 == 0
        need(even or model.positions != "rotary", "model.heads", "such that a head's width is even")
    weights = model.layers * model.width * (4 * model.width + 2 * model.feed_forward)
    need(weights < 2e9, "model.width", f"smaller: these blocks would have {weights:,} weights")
    need(not 0 < config.training.average < 1, "training.average", "0, or 1 or more")
    one_average = not (config.training.average and config.training.average_steps)
    need(one_average, "training.average", "0, since training.average_steps is set")
    need(model.dropout < 1, "model.dropout", "under 1")
    need(model.max_length > 0, "model.max_tokens", "3 or more")
    need(masking.random + masking.unchanged <= 1, "masking.unchanged", "1 - masking.random at most")
    exists = config.word_order.layer <= model.layers or not config.word_order.enabled
    need(exists, "word_order.layer", f"one of the model's layers, 1 to {model.layers}")
    return config
