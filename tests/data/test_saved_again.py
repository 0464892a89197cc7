"""Each sample, saved again as people, Windows and spreadsheets do, reads as the clean one does."""

import unicodedata

import pytest
from helpers import SAMPLES, write
from plain_corpus import read_corpus

from babylm.config import DataConfig
from babylm.evaluation.function_words import read_conllu
from babylm.evaluation.glue import TASKS, read_glue
from babylm.evaluation.inspection import read_groups
from babylm.evaluation.read_pairs import read_suite
from babylm.files import File
from babylm.lab.wordbank import read_wordbank
from babylm.messages import UserError


def corpus(path, **settings):
    return read_corpus(DataConfig(corpus=str(path), **settings)).stages


READERS = {
    **dict.fromkeys(["chat/age-two.cha", "childes-db.csv", "lines/age_2.txt"], corpus),
    **dict.fromkeys(["table.csv", "table.jsonl"], corpus),
    **dict.fromkeys(["pairs.csv", "pairs.jsonl", "pairs.txt"], read_suite),
    "prose.txt": lambda path: corpus(path, format="prose"),
    "groups.csv": lambda path: read_groups(str(path)),
    "wordbank.csv": read_wordbank,
    "tagged.conllu": lambda path: list(read_conllu(File.at(path))),
    "glue/SST-2/train.tsv": lambda path: read_glue(path.parent.parent, TASKS["sst2"], "train"),
}
SAVES = {
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "blank lines after": lambda text: text + "\n \n",
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
}


def tidy(value):
    """A user's own columns pass through untouched, spaces and all."""
    return repr(value).replace(" '}", "'}")


@pytest.mark.parametrize("sample", READERS)
@pytest.mark.slow
def test_every_way_of_saving_gives_the_clean_result(sample, tmp_path):
    read, text = READERS[sample], (SAMPLES / sample).read_text(encoding="utf-8")
    clean = read(SAMPLES / sample)
    assert clean
    for name, save in SAVES.items():
        assert tidy(read(write(tmp_path / sample, save(text)))) == tidy(clean), name


@pytest.mark.parametrize("sample", READERS)
def test_utf16_is_refused_with_the_fix(sample, tmp_path):
    text = (SAMPLES / sample).read_text(encoding="utf-8")
    for encoding in ("utf-16", "utf-16-le"):
        with pytest.raises(UserError, match="Save it again as UTF-8"):
            READERS[sample](write(tmp_path / sample, text.encode(encoding)))
