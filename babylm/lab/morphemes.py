"""Are Brown's morphemes learned in his order? Minimal pairs, from held-out speech."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from babylm.data.normal_form import words_in
from babylm.data.tokens import texts_of
from babylm.evaluation.heard import Heard
from babylm.evaluation.pairs import credits_by, require_english, score_suite, shown_texts
from babylm.evaluation.perplexity import are_new
from babylm.evaluation.read_pairs import Pair, Suite
from babylm.evaluation.request import Request
from babylm.evaluation.statistics import bootstrap, spearman
from babylm.messages import UserError, notice
from babylm.runs.results import Result
from babylm.seeds import generator


@dataclass(frozen=True)
class Options:
    min_pairs: int = 10  # a morpheme with fewer is left out


def morphemes(request: Request) -> Iterator[Result]:
    """`brown_order` is positive if the morphemes that children learn first are the best known."""
    options, first = request.options(Options()), request.load(request.stages[0])
    if request.data:
        raise UserError("morphemes makes its pairs from the run's held-out speech. Drop --data.")
    require_english(first, "morphemes", "Give pairs in its language to `pairs --data FILE`.")
    testable = _testable(morpheme_pairs(request.heard(first), request.seed), options)
    suite = {name: pairs[: request.limit or 200] for name, pairs in testable.items()}
    method = {"limit": request.limit, "seed": request.seed, "options": request.changed(Options())}
    for subject in request.subjects():
        result = Result("morphemes", subject.stage, subject.method | method)
        result.items = score_suite(subject.learner, suite, shown_texts(suite))
        scored = credits_by(result.items, "paradigm")
        for name, right in scored.items():
            result.add(name, "accuracy", float(np.mean(right)), len(right))
        result.add_means(lambda metric: True)
        columns = np.array(
            [(MORPHEMES[name].rank, -np.mean(right)) for name, right in scored.items()]
        ).T
        values = spearman(*columns), *bootstrap(spearman, list(columns), generator(request.seed))
        for end, value in zip(("", "_low", "_high"), values, strict=True):
            result.add(
                "brown_order", f"spearman{end}", value if len(scored) > 2 else np.nan, len(scored)
            )
        yield result


def morpheme_pairs(heard: Heard, seed: int = 0) -> Suite:
    """The good sentence is held out, and nowhere in training.

    Every word of both is in the run's training text, at some age.
    """
    tokenizer, counts = heard.tokenizer, heard.word_counts(heard.stages[-1].number)
    parts = [part.utterances for stage in heard.stages for part in (stage.validation, stage.test)]
    new = [
        part.take(which) for part, which in zip(parts, are_new(parts, heard.stages), strict=True)
    ]
    texts = list(dict.fromkeys(text for part in new for text in texts_of(tokenizer, part)))
    texts = [texts[index] for index in generator(seed, "morphemes").permutation(len(texts))]

    def is_fair(good: str, bad: str) -> bool:
        return good != bad and all(counts[word] for word in words_in(good, bad))

    return {
        name: [Pair(t, bad) for t in texts if (bad := morpheme.spoiled(t)) and is_fair(t, bad)]
        for name, morpheme in MORPHEMES.items()
    }


def _testable(suite: Suite, options: Options) -> Suite:
    kept = {name: pairs for name, pairs in suite.items() if len(pairs) >= max(1, options.min_pairs)}
    if not kept:
        raise UserError(
            "The held-out speech gives too few pairs for any morpheme. Use a larger corpus, or "
            "lower --set min_pairs=."
        )
    if few := [f"{name} ({len(pairs)})" for name, pairs in suite.items() if name not in kept]:
        notice(f"Left out, with too few pairs in the held-out speech: {', '.join(few)}.")
    return kept


# Common English verbs and their forms. The lists are model-written.

IRREGULAR = dict(
    pair.split("/")
    for pair in """
    bite/bit blow/blew break/broke bring/brought build/built buy/bought catch/caught choose/chose
    come/came dig/dug draw/drew drink/drank drive/drove eat/ate fall/fell feed/fed feel/felt
    fight/fought find/found fly/flew forget/forgot give/gave go/went grow/grew hear/heard hide/hid
    hold/held keep/kept know/knew leave/left lose/lost make/made meet/met ride/rode run/ran
    say/said see/saw sell/sold send/sent shake/shook shoot/shot sing/sang sit/sat sleep/slept
    speak/spoke stand/stood steal/stole stick/stuck swim/swam take/took teach/taught tear/tore
    tell/told think/thought throw/threw wake/woke wear/wore win/won write/wrote
    """.split()  # noqa: SIM905
)
_REGULAR = """
    ask bake bump call carry change chase chew climb close color cook count crawl cry dance drop
    finish fix happen help hop hug jump kick kiss knock laugh learn like listen live look love miss
    move need open paint pick play point pour pretend pull push remember roll show smile spill
    start stay stop talk touch try turn use visit wait walk want wash watch wipe work
    """.split()  # noqa: SIM905


def with_ending(verb: str, ending: str) -> str:
    """By the regular rules of spelling: `stop` + `ed` -> `stopped`, `go` + `ed` -> `goed`."""
    if re.search("[^aeiou]y$", verb) and ending != "ing":
        return verb[:-1] + ("ies" if ending == "s" else "ied")
    if ending == "s":
        return verb + ("es" if re.search("(s|sh|ch|x|o)$", verb) else "s")
    if verb.endswith("e") and (ending == "ed" or not verb.endswith("ee")):
        return verb[:-1] + ending
    doubles = re.fullmatch("[^aeiou]*[aeiou][^aeiouwxy]|forget", verb)
    return verb + verb[-1] * bool(doubles) + ending


def verbs_by_form(ending: str) -> dict[str, str]:
    """Each form with the ending -> its verb."""
    verbs = _REGULAR if ending == "ed" else [*_REGULAR, *IRREGULAR]
    return {with_ending(verb, ending): verb for verb in verbs}


# `goed` and `wented` -> `went`
OVERREGULAR = {
    with_ending(form, "ed"): past for verb, past in IRREGULAR.items() for form in (verb, past)
}


_PASTS = {past: verb for verb, past in IRREGULAR.items()}
_MOSTLY_NOT_PASTS = {"bit", "stuck", "left", "shot", "lost", "ground", "lit", "rose"}
_SUBJECTS = {"i", "you", "he", "she", "it", "we", "they", "who", "me", "just"}
_BEFORE_A_NOUN_OR_PARTICIPLE = re.compile(
    r"an?|the|my|your|his|our|their|little|big|to|all|so|am|is|are|was|were|be|been|being"
    r"|ha(?:s|ve|d)|gets?|got|getting|.*'(?:s|m|re|ve)|(?:is|was|are|has|have)n't"
)


def is_irregular_past(word: str, before: str) -> bool:
    """`he bit me` has one. `a little bit`, `it's stuck` and `the saw` do not."""
    if word not in _PASTS or _BEFORE_A_NOUN_OR_PARTICIPLE.fullmatch(before):
        return False
    return word not in _MOSTLY_NOT_PASTS or before in _SUBJECTS


# Brown's (1973) fourteen morphemes, in his order, and how to spoil an utterance that needs one.
#
# No rule drops a word: a shorter sentence would win on summed surprisal whatever its grammar. Each
# changes the morpheme for a wrong form, or moves it to a wrong place.


class Morpheme(NamedTuple):
    rank: float  # in Brown's order; `in` and `on` share 2 and 3
    pattern: str  # its group `m` is the morpheme's word
    spoil: Callable[[str], str]

    def spoiled(self, text: str) -> str | None:
        match = re.search(rf"(?<![\w'-]){self.pattern}(?![\w'-])", text)
        return match and text[: match.start("m")] + self.spoil(match["m"]) + text[match.end("m") :]


def _any(words: str | Iterable[str]) -> str:
    return f"(?:{'|'.join(words.split() if isinstance(words, str) else words)})"


def _swap(rank: float, before: str, table: Mapping[str, str], after: str = "") -> Morpheme:
    return Morpheme(rank, f"{before}(?P<m>{_any(table)}){after}", table.__getitem__)


_END, _ING = (
    r" [.?!]$",
    _any([*verbs_by_form("ing"), "doing", "getting", "having", "putting", "reading"]),
)
_OWNED = _any("the your my his her our")
_HE = rf"(?:^|{_any('and because but so when if then think oh now what')} )(?:he|she) "
_THING = _any(
    "a an the my your so too very big little hot cold good nice funny happy sad tired ready"
)
_AGREEMENT = {"is": "are", "are": "is", "was": "were", "were": "was"}
_CONTRACTED = {f"{who}'s": f"{who} are" for who in ("he", "she", "it")}
_CONTRACTED |= {f"{who}'re": f"{who} is" for who in ("you", "we", "they")} | {"i'm": "i is"}
_WH = _any("what where why who how")
# `what are` contracts to `what're`. A first word does not, nor a past, nor `is` in `where is it ?`.
_ASKED = rf"(?:^|{_WH} (?=was|were))"
_PRONOUN = _any("he she it you we they")
_INSIDE = _any("kitchen room bedroom bathroom morning afternoon woods basement hospital")
_UPON = _any("floor phone telephone counter rug")
_SEVERAL = _any("two three four five these those many")
_NOT_PLURAL = _any("is was has does his this yours ours hers theirs its us as yes guys pants")
_OWNER = rf"(?!{_any('it that he she there here what who where let')}'s)\w+'s"
_PREPOSITION = _any("in on to at with for of from about")
_NOT_NOUN = rf"(?!{_any('here there not gone back home too up down in out right coming')} |\w+ing )"

MORPHEMES = {
    "progressive": _swap(
        1, rf"(?:{_any(_CONTRACTED)}|(?:is|are) {_PRONOUN}) ", verbs_by_form("ing")
    ),
    "in": _swap(2.5, "", {"in": "on"}, f" {_OWNED} {_INSIDE}{_END}"),
    "on": _swap(2.5, "", {"on": "in"}, f" {_OWNED} {_UPON}{_END}"),
    "plural": Morpheme(
        4,
        rf"{_SEVERAL} (?!{_NOT_PLURAL} )(?P<m>\w+[^s\W]s)(?:{_END}| are)",
        lambda word: re.sub("(?<=[sc]h)es$|(?<=x)es$|s$", "", word),
    ),
    "irregular_past": _swap(5, _HE, _PASTS),
    "possessive": Morpheme(
        6,
        rf"(?:{_PREPOSITION}|that's|where's) (?:{_OWNED} )?(?P<m>{_OWNER} {_NOT_NOUN}\w+){_END}",
        lambda words: words.replace("'s", "") + "'s",
    ),
    "uncontractible_copula": _swap(
        7, rf"(?:{_ASKED}|{_WH} (?=\w+ \w+{_END}))", _AGREEMENT, f" {_PRONOUN}(?: {_THING}|{_END})"
    ),
    "articles": Morpheme(
        8, rf"(?P<m>(?:the|a|an) \w+){_END}", lambda words: " ".join(words.split()[::-1])
    ),
    "regular_past": _swap(9, _HE, verbs_by_form("ed")),
    "regular_third_person": _swap(10, _HE, verbs_by_form("s")),
    "irregular_third_person": _swap(11, _HE, {"has": "have", "does": "do", "doesn't": "don't"}),
    "uncontractible_auxiliary": _swap(12, _ASKED, _AGREEMENT, f" {_PRONOUN} {_ING}"),
    "contractible_copula": _swap(13, "", _CONTRACTED, f" {_THING}"),
    "contractible_auxiliary": _swap(14, "", _CONTRACTED, f" {_ING}"),
}
