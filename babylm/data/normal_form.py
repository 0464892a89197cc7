"""The one normal form: the same speech gives the same token ids, from any file and in any test.

Byte-level BPE reads `?` and ` ?` as different tokens, so a benchmark's raw `Where is it?` would
meet tokens that a model trained on `where is it ?` never saw. The rules are a `tokenizers`
normalizer, so they travel inside tokenizer.json to any library that loads an exported model.
"""

import re
import zlib
from collections.abc import Iterable
from functools import lru_cache

from tokenizers import Regex, normalizers

MARK = r"[\p{P}\p{S}]"
LETTER = r"[\p{L}\p{M}\p{N}]"
CLITIC = rf"(?:n't|'(?:s|t|d|m|re|ve|ll))(?!{LETTER}|')"
JOINERS = "['·׳״־-]"  # it's, yo-yo, Catalan's l·l, and Hebrew's geresh, gershayim and maqaf
_ELIDED = (
    "[cdjlmnst]|(?:jus|lors|puis|quoi|quel|pres)?qu|aujourd|(?:de|ne|su|da)ll|quest|anch|entr|un"
)
ELISION = rf"(?<!{LETTER}|['-])(?:{_ELIDED})'\K (?=\p{{L}})"  # French and Italian
WIDE_MARKS = {"[？؟]": "?", "！": "!", "[。．]": ".", "[，、]": ","}
OTHER_SCRIPTS = {
    "[।॥۔։።]": ".",  # These are the full stops of Hindi, Urdu, Armenian and Amharic.
    "(?<=i)\u0307": "",  # Unicode lowers Turkish İ to an i with a second dot.
}
BESIDE_A_MARK = rf"(?<=\S)(?={MARK})|(?<={MARK})(?=\S)"
INSIDE_AN_ITEM = "|".join(
    [
        rf"(?<={LETTER}){JOINERS}{LETTER}|(?<={LETTER}{JOINERS}){LETTER}",
        r"(?<=\d)[.,:/]\d|(?<=\d[.,:/])\d",  # 1,250.50
        r"(?<=-)-|(?<=\.)\.",  # -- and ...
    ]
)
RULES = [
    ("[‘’‚ʼ]", "'"),
    ("[“”„]", '"'),
    ("[–—]", "--"),
    ("…", "..."),
    *WIDE_MARKS.items(),
    *OTHER_SCRIPTS.items(),
    (r"\s{2,}|[^\S ]", " "),
    (ELISION, ""),  # l' oiseau -> l'oiseau
    (rf" (?<={LETTER} )(?={CLITIC})", ""),  # does n't -> doesn't
    (rf"(?:{BESIDE_A_MARK})(?!{INSIDE_AN_ITEM})", " "),
]


def make_normalizer(rules: Iterable[tuple[str, str]]) -> normalizers.Normalizer:
    return normalizers.Sequence(
        [
            normalizers.Replace(Regex("[\u00ad\u200b\ufeff]"), ""),  # marks that have no width
            normalizers.Lowercase(),
            normalizers.NFC(),
            *(normalizers.Replace(Regex(pattern), replacement) for pattern, replacement in rules),
            normalizers.Strip(),
        ]
    )


NORMALIZER = make_normalizer(RULES)
# Words repeat, so it is quicker to treat each only once. That is known to be right for the rules as
# they stand. Once they are edited, their checksum differs, and every text goes through them whole.
WORD_BY_WORD = zlib.crc32(ascii(RULES).encode()) == 2900032501
MAY_JOIN = re.compile(r"  | n't| ' ")  # where a rule might look across a space
ALPHANUMERIC = re.compile(r"[^\W_]")

_normal_piece = lru_cache(maxsize=1 << 17)(NORMALIZER.normalize_str)


def normal_form(text: str) -> str:
    """`It’s  Sam’s yo-yo!` -> `it's sam's yo-yo !`"""
    if not WORD_BY_WORD:
        return NORMALIZER.normalize_str(text)
    by_piece = " ".join(map(_normal_piece, text.split(" ")))
    return NORMALIZER.normalize_str(text) if MAY_JOIN.search(f" {by_piece} ") else by_piece


def is_word(item: str) -> bool:
    """The items of a normal text are words and punctuation marks, with a space between them."""
    return ALPHANUMERIC.search(item) is not None


def words_in(*texts: str) -> list[str]:
    """The words of any texts, in the normal form, without the punctuation marks."""
    return [item for text in texts for item in normal_form(text).split() if is_word(item)]


def count_words(text: str) -> int:
    return sum(item.isalnum() or is_word(item) for item in text.split())


def ends_in_a_mark(text: str) -> bool:
    """A full stop, a question mark or the like, perhaps with closing quotes after it."""
    return text.rstrip(" \t\"'”’»)]")[-1:] in tuple(".?!…。？！؟।॥۔։።")
