"""Damage real CHAT files at random. The reader must give clean text or a UserError, and quickly."""

import argparse
import io
import random
import time
from collections import Counter
from functools import partial
from itertools import islice

from babylm.config import DataConfig
from babylm.data.downloads import locate
from babylm.data.read_chat import chat_transcripts
from babylm.files import File, find_files
from babylm.messages import UserError

PIECES = [
    *"<>[]()&+@:;|*%\t\n \x15↫0_-,.?\0é²٣",
    "[/]",
    "[: ",
    "[x 99]",
    "[- ",
    "@ID:\t",
    "*MOT:\t",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("--cases", type=int, default=20_000)
args = parser.parse_args()

rng, refused, slowest = random.Random(0), 0, 0.0
files = [file for file in find_files(locate(args.corpus)) if file.suffix == ".cha"]
sources = ["\n".join(islice(file.lines(), 30)) for file in rng.choices(files, k=300)]
for _ in range(args.cases):
    text = rng.choice(sources)
    for _ in range(rng.randint(1, 8)):
        at, piece = rng.randrange(len(text) + 1), "".join(rng.choices(PIECES, k=rng.randint(1, 3)))
        text = (
            text[:at] + piece * rng.choice([1] * 30 + [0, 3, 3000]) + text[at + rng.randrange(4) :]
        )
    file = File("case.cha", len(text), partial(io.BytesIO, text.encode()))
    started = time.process_time()
    try:
        found = chat_transcripts(file, DataConfig(as_spoken=rng.random() < 0.5), Counter())
        said = "".join(u.text for transcript in found for u in transcript.utterances)
        assert not set(said) & set("<>[]()&+@\x15\t\n"), repr(text)
    except UserError:
        refused += 1
    slowest = max(slowest, time.process_time() - started)
print(f"{args.cases:,} cases, {refused:,} refused with a message; the slowest took {slowest:.2f} s")
