"""Every setting of a run. `--set section.key=value` changes one; recipes.py names whole sets,
and checks.py refuses what cannot work.

The defaults are Shah's experiment. Each says where it comes from: [Shah] or [Fung] for a paper,
[BabyBERTa] for that model's code, [ours] for our own choice. A run saved before a setting existed
opens with its default, so give a new setting the default that keeps the model as it was.
"""

from dataclasses import dataclass
from typing import Literal

PATHS = ("data.corpus", "data.tokenizer", "data.add", "data.mix", "init_from")  # may name files
PATTERNS = ("data.remove", "data.remove_matched")  # Each may be @FILE, a list of utterances.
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
    train_tokens: int | None = None  # train on exactly this many tokens; None: on all
    include: tuple[str, ...] = ()  # globs on transcripts' names, such as Brown/Adam/*; none: all
    roles: tuple[str, ...] = ()  # train on these roles only, in place of exclude_roles
    language: str | None = None  # such as fra, or eng,fra; None: every transcript's own
    remove: str | None = None  # training leaves out the utterances that match this pattern
    remove_matched: str | None = None  # its control: as many, and as long, that do not match
    new_words: tuple[str, ...] = ()  # each gets a token of its own, whether or not it is heard
    train_words: int | None = None  # train on exactly this many words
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
    accumulate: int = 1  # each process takes its share of a batch in this many micro-batches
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
    snapshots: tuple[int, ...] = (
        10,
        30,
        100,
        300,
        1000,
        3000,
        10_000,
    )  # steps whose weights are kept
    snapshot_every: int = 0  # and those of every step that is a multiple of this; 0: no others
    log_every: int = 100  # steps
    save_every: float = 120.0  # seconds
    objectives: tuple[str, ...] = ()  # of your own, by their names in training/registry.py
    decay: bool = True  # [Shah] after its warm-up the rate falls to 0; else it stays at its peak
    negatives: int = 0  # rival tokens in a sampled softmax, besides the batch's own; 0: all of them
    order_head_rate: float = 1.0  # the order head's share of the rate; a high one kills its units
    average_steps: int = 0  # test the mean weights of about this many of the stage's last steps
    batch_tokens: int | None = None  # a batch holds about this many tokens, in place of batch_size
    steps: int | None = None  # in all, shared among the stages by their size, in place of passes
    zorro_scoring: str = "holistic"  # [Shah] how a masked model is scored on Zorro by default
    adam_epsilon: float = 1e-6  # [BabyBERTa]

    def takes_snapshot(self, step: int) -> bool:
        return step in self.snapshots or (
            self.snapshot_every > 0 and step % self.snapshot_every == 0
        )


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
