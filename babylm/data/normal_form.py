"""The normal form of a text: lower case, with one space between all its words and marks.

Training text and test sentences are all put in this form, so the same speech always gives the same
token ids. Byte-level BPE reads `?` and ` ?` as different tokens, so a benchmark's raw `Where is
it?` would otherwise meet tokens that a model trained on `where is it ?` never saw. The rules are
saved inside tokenizer.json, so any library that loads an exported model applies them too. You do
not need to read the regular expressions.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from tokenizers import Regex, normalizers

MARK = r"[\p{P}\p{S}]"
LETTER = r"[\p{L}\p{M}\p{N}]"
INVISIBLE = "[\\p{Cf}&&[^\u200c\u200d]]"  # The two that stay are part of Persian and Hindi words.
JOINERS = "['·׳״־-]"  # it's, yo-yo, Catalan's l·l, and Hebrew's geresh, gershayim and maqaf
ENDS_HERE = rf"(?!{LETTER}|')"

# An apostrophe beside a space is joined up where writing would have no space.
CLOSING_QUOTE = rf"(?<!{LETTER})'(?:\p{{L}}[^']{{0,200}}(?<! )| \p{{L}})\K'(?!{LETTER})"
ELISION = "|".join(
    [
        rf"(?<!{LETTER}|['-])(?:[cdjlmnst]|cos)'\K (?=\p{{L}})",  # j' sais
        r"(?<=\p{L})(?<![aeio]|\p{L}s|[ia]n)'\K (?=[aeiouyhà-æè-ïò-öù-ü\p{Greek}])",  # dov' è
    ]
)
_NEGATED = "do|does|did|ca|wo|ai|is|are|was|were|has|have|had|could|would|should|must|need"
_DUTCH_TIME = r" (?:avond|morgen|middag|nacht|ochtend|zomer|winter|\p{L}+dag)s\b"  # 's avonds
CLITIC = "|".join(
    [
        rf" (?<={LETTER} )(?=(?:n't|'(?:d|re|ve|ll|s(?!{_DUTCH_TIME}))){ENDS_HERE})",
        rf"\b(?:(?:{_NEGATED})n\K (?='t{ENDS_HERE})|i\K (?='m{ENDS_HERE}))",
    ]
)
BESIDE_A_MARK = rf"(?<=\S)(?={MARK})|(?<={MARK})(?=\S)"
INSIDE_AN_ITEM = "|".join(
    [
        rf"(?<={LETTER}){JOINERS}{LETTER}|(?<={LETTER}{JOINERS}){LETTER}",
        rf"(?<=')[kmnrst]{ENDS_HERE}",  # Dutch 't and 'n
        r"(?<=\d)[.,:/]\d|(?<=\d[.,:/])\d",  # 1,250.50
        r"(?<=-)-|(?<=\.)\.",  # -- and ...
    ]
)
RULES = [
    ("[‘’‚ʼ]", "'"),
    ("[“”„]", '"'),
    ("[–—]", "--"),
    ("…", "..."),
    ("[？؟]", "?"),
    ("！", "!"),
    ("[，、]", ","),
    ("[。．।॥۔։።]", "."),  # These are the full stops of Chinese, Hindi, Urdu, Armenian and Amharic.
    (r"\p{Greek}{2}[^;]{0,60}\K;", "?"),  # This is Greek's question mark.
    ("(?<=i)\u0307", ""),  # Unicode lowers Turkish İ to an i with a second dot.
    (r"\s{2,}|[^\S ]", " "),
    (rf"(?<!{LETTER})'\K(?=\p{{L}}'{ENDS_HERE})", " "),  # A letter in quotes is no clitic.
    (CLOSING_QUOTE, " '"),
    (ELISION, ""),  # l' oiseau -> l'oiseau
    (CLITIC, ""),  # does n't -> doesn't
    (rf"(?:{BESIDE_A_MARK})(?!{INSIDE_AN_ITEM})", " "),
]


def make_normalizer(
    rules: Iterable[tuple[str, str]], invisible: str = INVISIBLE
) -> normalizers.Normalizer:
    return normalizers.Sequence(
        [
            normalizers.Replace(Regex(invisible), ""),
            normalizers.Lowercase(),
            normalizers.NFC(),
            *(normalizers.Replace(Regex(pattern), replacement) for pattern, replacement in rules),
            normalizers.Strip(),
        ]
    )


NORMALIZER = make_normalizer(RULES)
ALPHANUMERIC = re.compile(r"[^\W_]")


@lru_cache(maxsize=1 << 18)  # Speech repeats itself, and all of BLiMP's sentences fit.
def normal_form(text: str) -> str:
    """`It’s  Sam’s yo-yo!` -> `it's sam's yo-yo !`"""
    return NORMALIZER.normalize_str(text)


def is_word(item: str) -> bool:
    """The items of a normal text are words and punctuation marks, with a space between them."""
    return ALPHANUMERIC.search(item) is not None


def words_in(*texts: str) -> list[str]:
    """The words of any texts, in the normal form, without the punctuation marks."""
    return [item for text in texts for item in normal_form(text).split() if is_word(item)]


def inner_items(text: str) -> list[str]:
    """Its words and marks, without a final mark, which a test adds or drops to suit the model."""
    return normal_form(text).rstrip(".?! ").split()


def count_words(text: str) -> int:
    return sum(item.isalnum() or is_word(item) for item in text.split())


def ends_in_a_mark(text: str) -> bool:
    """A full stop, a question mark or the like, perhaps with closing quotes after it."""
    return normal_form(text).rstrip(" \"'»)]").endswith((".", "?", "!"))
