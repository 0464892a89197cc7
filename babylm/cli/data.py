"""`babylm data fetch` and `babylm data inspect`."""

import json
from argparse import Namespace

from babylm.cli.tables import table
from babylm.config import Config, check
from babylm.data.corpus import read_corpus
from babylm.data.downloads import TERMS, fetch
from babylm.messages import notice
from babylm.settings import flatten, override, parse_assignments


def run(args: Namespace) -> int:
    if args.action == "fetch":
        for name in args.names:
            print(f"{name} is in {fetch(name)}. {TERMS[name]}")
        return 0

    known = flatten(Config())
    changes = {
        f"data.{key}" if f"data.{key}" in known else key: value
        for key, value in parse_assignments(args.set).items()
    }
    changes |= {"data.corpus": args.corpus} | ({"data.format": args.format} if args.format else {})
    corpus = read_corpus(check(override(Config(), changes)).data)
    for note in corpus.notes:
        notice(note)
    if args.text:
        for stage, transcripts in corpus.stages.items():
            for transcript in transcripts:
                print("\n".join(f"{stage}\t{text}" for text in transcript.utterances))
    elif args.json:
        print(json.dumps({"stages": corpus.audit(), "left_out": corpus.left_out}, indent=2))
    else:
        columns = ["stage", "transcripts", "utterances", "words"]
        rows = [[row[column] for column in columns] for row in corpus.audit()]
        print(table(columns, [*rows, ["all", *list(map(sum, zip(*rows, strict=True)))[1:]]]))
        if corpus.left_out:
            print("\n" + table(["left out", "count"], corpus.left_out.most_common(), left=1))
    return 0
