"""Time and peak memory to prepare a corpus, cold and from the cache, at one size or a multiple."""

import argparse
import os
import re
import shutil
import tempfile
from pathlib import Path

from common import peak_gigabytes, processor, seconds

from babylm.data.downloads import locate
from babylm.data.prepare import make_text
from babylm.data.stages import Stage
from babylm.recipes import get_recipe
from babylm.settings import override

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("--recipe", default="age-ordered")
parser.add_argument("--format")
parser.add_argument("--copies", type=int, default=1)
args = parser.parse_args()

with tempfile.TemporaryDirectory() as folder:
    for copy in range(args.copies):
        place = shutil.copytree(locate(args.corpus), Path(folder, "corpus", str(copy)))
        for path in place.rglob("*") if copy else ():  # a repeated transcript would be read once
            if path.suffix in (".cha", ".txt"):
                text = path.read_text(encoding="utf-8-sig")
                extra = re.search(r"^\*\w+:\t", text, re.M)
                path.write_text(
                    f"{text}\n{extra[0] if extra else ''}copy {copy} .\n", encoding="utf-8"
                )
    config = get_recipe(args.recipe)
    name = config.data.tokenizer
    changes = {"data.corpus": Path(folder, "corpus"), "data.format": args.format}
    changes |= {"data.tokenizer": name if name == "train" else locate(name)}
    config = override(config, changes | {"data.train_tokens": None})
    os.environ["BABYLM_DATA"] = folder  # so the cache starts empty
    stages: list[Stage] = []
    cold = seconds(lambda: stages.extend(make_text(config).stages))
    peak = peak_gigabytes()
    cached = seconds(lambda: make_text(config))

tokens = sum(stage.train.sequences.lengths.sum() for stage in stages)
print(f"{processor()}\n{tokens:,} training tokens: {cold:.0f} s and {peak:.2f} GB;", end=" ")
print(f"from the cache, {cached:.1f} s")
