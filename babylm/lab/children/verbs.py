"""Common English verbs and their forms. The lists are model-written."""

import re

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


_PASTS = set(IRREGULAR.values())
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
