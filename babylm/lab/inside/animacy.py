"""The default probe: is the noun animate? Nothing in a word's spelling or frame gives that away."""

# ruff: noqa: SIM905

from babylm.runs.results import Row

ANIMATE = """
    dog cat bird duck cow pig horse bear frog lion monkey rabbit tiger chicken mouse elephant sheep
    goat turtle snake puppy kitty bunny giraffe zebra owl fox wolf spider bee squirrel dinosaur pony
    alligator whale donkey butterfly boy girl man lady baby doctor farmer teacher king queen clown
    brother sister uncle friend mother father nurse cowboy driver princess child woman
""".split()
INANIMATE = """
    ball book car cup hat shoe block truck spoon apple cookie flower boat train chair table bed box
    door window bottle blanket pillow towel sock shirt coat plate bowl fork knife brush pencil
    crayon paper picture clock phone key bag basket bridge road rock stick wheel button puzzle drum
    ladder hammer sandwich banana cake carrot balloon roof fence lamp bucket
""".split()
FRAMES = ("look at the {} | over there .", "where is the {} | ?", "i see a big {} | here .")


def animacy_rows() -> list[Row]:
    return [
        {"sentence": frame.format(noun), "label": label}
        for frame in FRAMES
        for nouns in zip(ANIMATE, INANIMATE, strict=True)
        for noun, label in zip(nouns, ("animate", "inanimate"), strict=True)
    ]
