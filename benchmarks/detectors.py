"""The recall and precision of the manual's patterns, on the adults' gold trees of UD CHILDES.

python benchmarks/detectors.py FOLDER_OF_CONLLU_FILES
"""

import re
import sys
from pathlib import Path

from babylm.data.normal_form import normal_form
from babylm.lab.corpus_tools import load_tagger, tags_of

WH = "what|who|whom|whose|which|where|when|why|how"
PATTERNS = {
    "passive": r"/(aux|nsubj)pass\b",
    "relative clause": r"/relcl\b",
    "wh-question": rf"\b({WH})/\S+ (?!\S+/mark )"
    r"(\S+ ){0,3}?\S+/(AUX|VERB)/(aux|auxpass|ROOT) .*\?/",
}


def gold(rows: list[list[str]]) -> dict[str, bool]:
    """A wh-question ends in ?, and has a wh-word that lies in no subordinate clause."""
    relations = {row[0]: (row[6], row[7]) for row in rows}

    def in_main_clause(word: str) -> bool:
        for _ in rows:
            head, relation = relations.get(word, ("0", "root"))
            if relation.startswith(("ccomp", "acl", "advcl", "csubj", "mark")):
                return False
            word = head
        return True

    wh_words = [row[0] for row in rows if re.fullmatch(WH, row[1].lower())]
    return {
        "passive": any(row[7].endswith(":pass") for row in rows),
        "relative clause": any(row[7] == "acl:relcl" for row in rows),
        "wh-question": rows[-1][1] == "?" and any(map(in_main_clause, wh_words)),
    }


truth = {}  # by text, so that the files' overlap counts once
for path in sorted(Path(sys.argv[1]).glob("*.conllu")):
    for block in path.read_text(encoding="utf-8").split("\n\n"):
        about = dict(re.findall(r"^# (\w+) = (.*)", block, re.MULTILINE))
        rows = [line.split("\t") for line in block.splitlines() if re.match(r"\d+\t", line)]
        if rows and "Child" not in about.get("speaker_role", "Child"):
            truth[normal_form(about["text"])] = gold(rows)

tags = list(map(tags_of, load_tagger("en_core_web_sm").pipe(truth)))
print(f"{len(truth):,} distinct utterances of adults")
for name, pattern in PATTERNS.items():
    found = [re.search(pattern, line) is not None for line in tags]
    there = [labels[name] for labels in truth.values()]
    both = sum(a and b for a, b in zip(found, there, strict=True))
    print(
        f"{name}: {sum(there)} gold, recall {both / sum(there):.0%}, "
        f"precision {both / sum(found):.0%}"
    )
