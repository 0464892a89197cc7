"""`--tokenizer letters` and `--tokenizer phonemes`: one token for each letter.

As in any of our BPEs, a word's first token holds the space before it, so `dog` is ` d`, `o`, `g`.
With data.transform=no-spaces, a model hears the letters and must find the words by itself.

Letters are not sounds. `phonemes` is for a corpus that is written with one symbol for each sound.
There a capital or a `&` may be a sound of its own, so such a corpus is not put in the normal form.
"""

from collections.abc import Callable, Iterable

from tokenizers import Regex, normalizers, pre_tokenizers

from babylm.config import DataConfig
from babylm.data.normal_form import normal_form
from babylm.data.tokenizer import MIN_COUNT, Tokenizer

LETTERS, PHONEMES = "letters", "phonemes"
_EACH_LETTER = pre_tokenizers.Split(Regex(r" ?\P{M}\p{M}*"), "isolated")  # with its accents
LETTER_SPLITTER = pre_tokenizers.Sequence(
    [
        pre_tokenizers.Metaspace(" ", prepend_scheme="always"),
        _EACH_LETTER,
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
    ]
)
_ONLY_SPACES = normalizers.Sequence([normalizers.Replace(Regex(r"\s+"), " "), normalizers.Strip()])


def letter_counts(words: Iterable[str]) -> dict[str, int]:
    """A made-up text, from which BPE learns each letter both at a word's start and inside one."""
    letters = {letter for word in words for letter, _ in _EACH_LETTER.pre_tokenize_str(word)}
    return {letter + letter: MIN_COUNT for letter in sorted(letters)}


def without_normal_form(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer.bpe.normalizer = _ONLY_SPACES
    return Tokenizer(tokenizer.bpe.to_str())


def text_form(settings: DataConfig) -> Callable[[str], str]:
    """The form in which a run reads its corpus."""
    return _ONLY_SPACES.normalize_str if settings.tokenizer == PHONEMES else normal_form
