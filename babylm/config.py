"""Every setting of a run. On the command line, `--set section.key=value` changes one.

The defaults are Shah's experiment, and recipes.py names other sets. In each section, the settings
that the two papers need come first, and you can skip the rest at a first reading. A tag says where
a default comes from: [Shah] or [Fung] for a paper, [BabyBERTa] for that model's code, and [ours]
for our own choice.

To add a setting, add a line here. A run that was saved earlier opens with the new setting's
default, so choose a default that leaves the model as it was.
"""

from dataclasses import dataclass
from typing import Literal

ENDS = 2  # The model reads each sequence between two more tokens, <s> and </s>.


@dataclass(frozen=True)
class DataConfig:
    corpus: str = "aochildes"  # [Shah] a data set's name, a folder, a zip or a file
    tokenizer: str = "babyberta-tokenizer"  # [Shah] a name, a file, "train" or "stems"
    vocab_size: int = 8192  # [BabyBERTa] the size of a tokenizer that is learned
    age_edges: tuple[float, ...] = (0, 1, 2, 3, 4, 5, 6)  # [Shah] in years; n + 1 edges, n stages
    order: str = "age"  # [Shah] the curriculum: a key of ORDERS in data/stages.py
    train_fractions: tuple[float, ...] = (0.9, 0.95, 0.95, 0.95, 0.9, 0.9)  # [Shah] for each stage
    test_fraction: float = 0.0  # [Shah] has no test split; validation gets what is left
    min_items: int = 1  # [Shah] the shortest utterance kept, in words and punctuation marks
    chunks: bool = False  # train on running text, cut to the model's length, as [Fung] does
    train_tokens: int | None = None  # train on exactly this many tokens, as [Fung] does; None: all

    # Reading a corpus, and choosing its speakers. See docs/inputs.md.
    format: str | None = None  # None: decided by each file's extension and columns
    age_unit: Literal["days", "months"] | None = None  # of childes-db's ages; None: by their size
    as_spoken: bool = False  # keep the repetitions and mispronunciations that CHAT marks
    exclude_roles: tuple[str, ...] = (  # children, as in AO-CHILDES, and what is not a person
        *("Target_Child", "Child"),
        *("Environment", "Media", "Non_Human", "Text", "Toy"),
    )
    roles: tuple[str, ...] = ()  # train on these roles only, in place of exclude_roles
    include: tuple[str, ...] = ()  # train on these transcripts only, such as Brown/Adam/*
    language: str | None = None  # such as fra, or eng,fra; None: each transcript's main language

    # Changing what the model hears. See docs/hearing.md.
    distinct: bool = False  # drop an utterance that has occurred before
    train_words: int | None = None  # train on exactly this many words
    remove: str | None = None  # drop the training utterances that match this pattern
    remove_matched: str | None = None  # its control: drop as many utterances that do not match
    match_in: str = "text"  # where that pattern is sought: a CHAT tier such as gra, or a column
    add: str | None = None  # a file of your own sentences, one a line
    add_count: int | None = None  # how many times one of them is heard in all; None: each once
    add_stage: int | None = None  # the stage in which they are heard; None: the last
    new_words: tuple[str, ...] = ()  # each gets a token of its own, whether or not it is heard
    mix: str | None = None  # a second corpus, which replaces part of the first
    mix_share: tuple[float, ...] = (0.5,)  # its share of each stage's words
    transform: str | None = None  # reorder the words: a key of TRANSFORMS in data/transforms.py


@dataclass(frozen=True)
class ModelConfig:
    """The defaults are all [BabyBERTa], which is a small RoBERTa."""

    layers: int = 8
    width: int = 256  # the length of each token's vector
    heads: int = 8  # attention heads in each layer
    feed_forward: int = 1024  # the width of the feed-forward layer's hidden part
    max_tokens: int = 128  # the longest sequence, with its <s> and </s>
    dropout: float = 0.1
    init_std: float = 0.02  # the standard deviation of the starting weights
    norm_epsilon: float = 1e-5
    attention: Literal["auto", "sdpa", "manual"] = "auto"  # auto: torch's fused kernel on CUDA only

    # Variants that the laptop recipes use. Most are in model/variants.py.
    norm: Literal["post", "pre"] = "post"  # LayerNorm after each residual sum, or before each layer
    positions: Literal["learned", "rotary"] = "learned"
    activation: Literal["gelu", "swiglu"] = "gelu"
    endings: int = 0  # tokens that end in the same 1, 2, ... this many letters share a vector
    neighbours: bool = False  # each block first mixes in the tokens on either side
    head_layer: bool = True  # the language-model head has a dense layer and a GELU
    kind: str = "transformer"  # a key of MODELS in model/registry.py

    @property
    def max_length(self) -> int:
        """The most tokens that a text may have, not counting <s> and </s>."""
        return self.max_tokens - ENDS


@dataclass(frozen=True)
class MaskingConfig:
    rate: float = 0.15  # [BabyBERTa] the probability that a token is selected for prediction
    random: float = 0.1  # [BabyBERTa] the share of selected tokens that become another token
    unchanged: float = 0.0  # [Shah] the share left as they are (RoBERTa: 0.1); the rest get <mask>
    rule: str = "tokens"  # [BabyBERTa] how tokens are selected: a key of MASKING_RULES
    validation_rule: str = "tokens"  # [ours] the same for validation, so that rules can be compared


@dataclass(frozen=True)
class WordOrderConfig:
    """Fung et al.'s second objective: were any of this text's words swapped?"""

    enabled: bool = False
    layer: int = 5  # [Fung] the order head reads <s> after this block, counted from 1
    head_width: int = 768  # [Fung]
    weight: float = 1.0  # [Fung] the two losses are simply added
    corruption: str = "swap"  # [Fung] how errors are made: a key of CORRUPTIONS in data/swaps.py
    swap_rate: float = 0.1  # [ours] a corrupted text gets from one swap up to this many a word
    batch_size: int | None = None  # [ours] None: training.batch_size
    chunk_share: float = 0.5  # [ours] with data.chunks, the share of chunks; the rest are sentences
    short_tokens: int | None = None  # [ours] a sentence k times this long is drawn k times less


@dataclass(frozen=True)
class NextTokenConfig:
    share: float = 0.0  # of each batch that predicts the next token: 0 is a masked model, 1 a GPT


@dataclass(frozen=True)
class TrainingConfig:
    batch_size: int = 16  # [Shah] sequences in one update
    passes: int = 10  # [Shah] epochs per stage, each with new masks
    learning_rate: float = 1e-4  # [Shah] the peak, which is reached at the end of the warm-up
    # [Shah] steps of warm-up for each stage. A value under 1 is a share of the steps. If a stage
    # has too few steps for its warm-up, it warms up for a tenth of them.
    warmup: tuple[float, ...] = (1000, 9000, 150_000, 7000, 2000, 0)
    decay: bool = True  # [Shah] after the warm-up, the rate falls to 0; false: it stays at its peak
    restart: bool = True  # [Shah] each stage has a new optimizer and schedule; false: one for all
    weight_decay: float = 0.0  # [BabyBERTa]
    adam_epsilon: float = 1e-6  # [BabyBERTa]
    clip: float = 1.0  # [BabyBERTa] a gradient with a larger norm is scaled down to this
    zorro_scoring: str = "holistic"  # [Shah] how a masked model is scored on Zorro by default

    # Other ways to train, which the laptop recipes use.
    optimizer: Literal["adamw", "muon"] = "adamw"
    batch_tokens: int | None = None  # batches of about this many tokens, in place of batch_size
    steps: int | None = None  # steps in all, shared among the stages by size, in place of passes
    negatives: int = 0  # use a sampled softmax with this many negatives; 0: the full softmax
    average_steps: int = 0  # test the mean of the weights over about this many of the last steps
    order_head_rate: float = 1.0  # the order head's learning rate, as a multiple of the model's
    objectives: tuple[
        str, ...
    ] = ()  # your own objectives: keys of OPTIONAL in training/registry.py

    # Hardware, validation and saving.
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"  # of the forward pass
    accumulate: int = 1  # to save memory, take each batch in this many micro-batches
    validation_limit: int = 2000  # held-out sequences of each age behind a perplexity
    quick_pairs: int = 200  # pairs of each paradigm in the grammar score after a stage; 0: no score
    snapshots: tuple[int, ...] = (
        10,
        30,
        100,
        300,
        1000,
        3000,
        10_000,
    )  # save weights at these steps
    snapshot_every: int = 0  # and at every multiple of this; 0: at no others
    log_every: int = 100  # steps
    save_every: float = 120.0  # seconds


@dataclass(frozen=True)
class Config:
    recipe: str = "age-ordered"  # the name of the recipe that the settings started from
    seed: int = 0
    init_from: str | None = None  # start from the weights in another run's stage-N.pt
    data: DataConfig = DataConfig()
    model: ModelConfig = ModelConfig()
    masking: MaskingConfig = MaskingConfig()
    word_order: WordOrderConfig = WordOrderConfig()
    training: TrainingConfig = TrainingConfig()
    next_token: NextTokenConfig = NextTokenConfig()


def for_stage(values: tuple[float, ...], stage: int) -> float:
    """One stage's value of a setting that lists several. The last value serves all later stages."""
    return values[min(stage, len(values)) - 1]
