"""`babylm data`: fetch, inspect, search, export, tag and heard."""

import json
from argparse import Namespace
from pathlib import Path

import numpy as np

from babylm import HAS_LAB
from babylm.checks import check
from babylm.config import Config
from babylm.data.corpus import read_speech
from babylm.data.downloads import TERMS, fetch
from babylm.data.select import describe_selection, select
from babylm.files import write_text
from babylm.messages import UserError, notice, require_text
from babylm.recipes import get_recipe
from babylm.settings import flatten, override, parse_assignments
from babylm.tables import csv_text, table

if HAS_LAB:
    from babylm.lab.corpus_tools import export, require_new_table, search_by_age, tag_corpus

_HEARD_COLUMNS = ["stage", "text", "times"]


def run(args: Namespace) -> int:
    if args.action == "fetch":
        for name in args.names:
            print(f"{name} is in {fetch(name)}. {TERMS[name]}")
    elif args.action == "export":
        print(f"Wrote {export(_config(args).data, Path(args.out)):,} utterances to {args.out}.")
    elif args.action == "tag":
        rows = tag_corpus(_config(args).data, Path(args.out), args.model)
        print(f"Wrote {rows:,} utterances to {args.out}.")
    elif args.action == "heard":
        _heard(Path(args.run_dir), Path(args.out))
    elif args.action == "search":
        _search(args, _config(args))
    else:
        _inspect(args, _config(args))
    return 0


def _config(args: Namespace) -> Config:
    known, recipe = flatten(Config()), getattr(args, "recipe", None)
    changes = {
        f"data.{key}" if f"data.{key}" in known else key: value
        for key, value in parse_assignments(args.set).items()
    }
    changes |= {"data.corpus": args.corpus} | ({"data.format": args.format} if args.format else {})
    if getattr(args, "column", None):
        changes["data.match_in"] = args.column
    return check(override(get_recipe(recipe) if recipe else Config(), changes))


def _inspect(args: Namespace, config: Config) -> None:
    chosen = select(read_speech(config.data), config.data)
    about = describe_selection(chosen, config.data)
    for note in about["notes"]:
        notice(note)
    if args.text:  # Within a stage, they are in the order of the files.
        texts = chosen.speech.texts(chosen.rows[np.lexsort((chosen.rows, chosen.stage))])
        for stage, text in zip(chosen.stage, texts, strict=True):
            print(f"{stage}\t{text}")
        return
    if args.json:
        guessed = {"guessed_ages": about["guessed_ages"]} if about["guessed_ages"] else {}
        print(
            json.dumps(
                {"stages": about["audit"], "left_out": about["left_out"]} | guessed, indent=2
            )
        )
        return
    columns = ["stage", "transcripts", "utterances", "words"]
    rows = [[row[column] for column in columns] for row in about["audit"]]
    print(table(columns, [*rows, ["all", *list(map(sum, zip(*rows, strict=True)))[1:]]]))
    print("\n" + table(["role", "words"], list(about["roles"].items()), left=1))
    if about["left_out"]:
        print("\n" + table(["left out", "count"], about["left_out"].most_common(), left=1))


def _search(args: Namespace, config: Config) -> None:
    require_text(args.pattern)
    as_trained = args.recipe or config.data.remove or config.data.remove_matched
    as_trained = as_trained or config.data.train_words or config.data.mix
    if args.out:
        require_new_table(config.data, Path(args.out), suffixes=(".txt", ".csv"))
    found = search_by_age(config, args.pattern, bool(as_trained))
    matches = found.pop("utterances")
    if args.out and matches:
        as_table = Path(args.out).suffix.lower() == ".csv"
        lines = "".join(f"{text}\n" for text in matches)
        write_text(Path(args.out), csv_text(zip(["sentence", *matches])) if as_table else lines)
        notice(f"Wrote {len(matches):,} distinct utterances to {args.out}.")
    if not found["examples"]:
        notice("Nothing matches. The text is in lower case, with a space before each mark.")
    if args.json:
        print(json.dumps(found, indent=2))
        return
    rows = [
        [r["stage"], r["utterances"], f"{r['per_million_words']:,.1f}"] for r in found["stages"]
    ]
    print(table(["stage", "utterances", "per million words"], rows))
    if found["first_age_months"] is not None:
        print(f"\nFirst heard at {found['first_age_months']:.1f} months.")
    print()
    for number, text in enumerate(found["examples"]):
        print(f"  {text}\t{found['matched_in'][number]}" if "matched_in" in found else f"  {text}")


def _heard(run_dir: Path, out: Path) -> None:
    from babylm.evaluation.heard import Heard  # These import torch, which takes a while.
    from babylm.runs.folder import Run
    from babylm.runs.text import find_text
    from babylm.runs.trained import Origin

    run = Run.open(run_dir)
    config, saved = run.config(), run.newest_checkpoint()
    if saved is None:
        raise UserError(f"{run.path} has no checkpoint. Train it, if only with --stage 0.")
    require_new_table(config.data, out, " ".join(_HEARD_COLUMNS))
    heard = Heard(find_text(Origin.of(saved), saved.tokenizer), saved.config)
    rows = [
        (stage.number, text, times)
        for stage in heard.stages
        for text, times in heard.exposures(stage).items()
    ]
    write_text(out, csv_text([_HEARD_COLUMNS, *rows]))
    if not saved.has_finished(heard.stages[-1].number):
        notice(f"The table has every stage. So far, the run has only reached stage {saved.stage}.")
    print(f"Wrote {len(rows):,} rows to {out}.")
