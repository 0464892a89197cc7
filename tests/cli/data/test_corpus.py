import pytest
from helpers import real
from plain_corpus import read_corpus

from babylm.config import DataConfig


@pytest.mark.parametrize("name", ["Snow", "Sachs"])
@pytest.mark.slow
def test_real_chat_and_childes_db_agree_on_word_counts(name):
    sources = real("childes") / name, real("aochildes-partial") / f"{name}.csv"
    audits = [read_corpus(DataConfig(corpus=str(path))).audit() for path in sources]
    chat, table = (sum(row["words"] for row in audit) for audit in audits)
    assert chat == pytest.approx(table, rel=0.02)
