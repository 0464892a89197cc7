"""The function-word list's precision and recall against gold tags, over words as written."""

import argparse
from pathlib import Path

from babylm.data.normal_form import normal_form
from babylm.evaluation.function_words import FUNCTION_WORDS, TAGS, read_conllu
from babylm.files import find_files

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("treebank", type=Path, help="CoNLL-U files, such as UD English EWT's")
for file in find_files(parser.parse_args().treebank):
    if file.suffix == ".conllu":
        words = [word for sentence in read_conllu(file) for word in sentence]
        listed = {n for n, (word, _) in enumerate(words) if normal_form(word) in FUNCTION_WORDS}
        gold = {n for n, (_, tag) in enumerate(words) if tag in TAGS}
        both = len(listed & gold)
        print(f"{file.name}: {len(gold):,} function words among {len(words):,};", end=" ")
        print(f"precision {both / len(listed):.1%}, recall {both / len(gold):.1%}")
