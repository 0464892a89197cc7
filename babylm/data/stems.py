"""`--tokenizer stems`: a byte-level BPE that cuts a few endings off before it merges anything.

Plain BPE makes `valley` and `valleys` two unrelated tokens, so a model must learn each noun's
plural by itself. Here `valleys` is `valley s` and `antelopes` is `ant el ope s`, so nearly every
plural ends in the same token. The endings are learned from the text, and nothing below knows any
language.

The cut is one regular expression in the tokenizer's pre-tokenizer, which is the step that divides
a text into the pieces that BPE works on. So it is saved in tokenizer.json like everything else.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from tokenizers import Regex, pre_tokenizers

from babylm.data.tokenizer import MIN_COUNT, Tokenizer

ENDINGS = 4  # This many endings are learned. In English they are -s, -'s, -ing and -ed.
SHORTEST_STEM = 3  # letters
WHOLE_WORDS = 200  # The commonest words stay whole, so that `this` is not `thi s`.
FAMILIAR = 20  # A word that was heard this often is cut only if its stem is a word too.

_WHOLE_LIST = "^ (?!(?:"  # The pattern starts with this, and then lists the words that stay whole.


def find_endings(counts: Mapping[str, int]) -> list[str]:
    """The last one to three letters that most often turn one word into another, commonest first."""
    words_made = Counter[str]()
    for word in counts:
        for size in (1, 2, 3):
            stem, ending = word[:-size], word[-size:]
            if len(stem) >= SHORTEST_STEM and counts.get(stem, 0) >= 2:
                words_made[ending] += 1
    return _commonest(words_made, ENDINGS)


def find_whole_words(counts: Mapping[str, int], endings: list[str]) -> list[str]:
    """The common words that only seem to have an ending, such as `this` and `glass`."""
    commonest, whole = set(_commonest(counts, WHOLE_WORDS)), []
    for word, heard in sorted(counts.items()):
        stems = [word.removesuffix(ending) for ending in endings if word.endswith(ending)]
        stems = [stem for stem in stems if len(stem) >= SHORTEST_STEM]
        # `dogs` is cut, since `dog` is a word that is not far rarer. `glas` is no word at all.
        has_a_stem = any(counts.get(stem, 0) >= heard / FAMILIAR for stem in stems)
        stays_whole = word in commonest or (heard >= FAMILIAR and not has_a_stem)
        if stems and stays_whole and heard >= MIN_COUNT:
            whole.append(word)
    return whole


def _commonest(counts: Mapping[str, int], how_many: int) -> list[str]:
    return sorted(counts, key=lambda key: (-counts[key], key))[:how_many]


def stem_splitter(counts: Mapping[str, int]) -> pre_tokenizers.PreTokenizer:
    """A pre-tokenizer, from how often each word and punctuation mark occurs in the text."""
    endings = find_endings(counts)
    whole = find_whole_words(counts, endings)
    # Unless the word is one of the whole ones, match its shortest start that leaves an ending.
    stem = f"{_WHOLE_LIST}{_any(whole)})$).{{{SHORTEST_STEM},}}?(?=(?:{_any(endings)})$)"
    return pre_tokenizers.Sequence(
        [
            pre_tokenizers.Metaspace(" ", prepend_scheme="always"),  # ` the`, ` dogs`
            pre_tokenizers.Split(Regex(stem), "isolated"),  # ` the`, ` dog`, `s`
            pre_tokenizers.ByteLevel(
                add_prefix_space=False, use_regex=False
            ),  # `Ġthe`, `Ġdog`, `s`
        ]
    )


def _any(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, words))


def cuts_endings(source: str) -> bool:
    """Is this tokenizer.json one of these?"""
    return _WHOLE_LIST in json.dumps(json.loads(source).get("pre_tokenizer"))


def keeping_whole(tokenizer: Tokenizer, words: Iterable[str]) -> Tokenizer:
    """The same tokenizer, but with no ending ever cut from these words."""
    source = json.loads(tokenizer.json)
    pattern = source["pre_tokenizer"]["pretokenizers"][1]["pattern"]
    pattern["Regex"] = pattern["Regex"].replace(_WHOLE_LIST, f"{_WHOLE_LIST}{_any(words)}|", 1)
    return Tokenizer(json.dumps(source))
