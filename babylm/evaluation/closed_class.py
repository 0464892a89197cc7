"""English function words, by class. The list stands in for the tagger that Fung et al. use.

It cannot see context, so it counts `have` in `I have a dog`. docs/results.md gives its precision
and recall against gold tags.
"""

TAGS = {"ADP", "AUX", "CCONJ", "DET", "PART", "PRON", "SCONJ"}  # Universal Dependencies' names
CLASSES = {
    "DET": "a an the this these those each every either neither some any no another all both",
    "PRON": """
        i me my mine myself you your yours yourself yourselves he him his himself she her hers
        herself it its itself we us our ours ourselves they them their theirs themselves who whom
        whose which what whoever whatever whichever there someone somebody something anyone anybody
        anything everyone everybody everything nobody nothing none
    """,
    "ADP": """
        about above across after against along among around as at before behind below beneath beside
        between beyond by despite down during except for from in inside into of off on onto out over
        per through throughout toward towards under underneath up upon via with within without
    """,
    "AUX": """
        am is are was were be been being have has had do does did can could may might must shall
        should will would ought
    """,
    "CCONJ": "and but or nor",
    "SCONJ": "although because if since than that though unless until till whereas whether while",
    "PART": "not to",
}
FUNCTION_WORDS = {word: tag for tag, words in CLASSES.items() for word in words.split()}
