"""Tagged sentences in CoNLL-U, the format of Universal Dependencies and of Stanza's output."""

from collections.abc import Iterator

from babylm.files import File
from babylm.messages import UserError

Tagged = list[tuple[str, str]]  # (word, part of speech)


def read_conllu(file: File) -> Iterator[Tagged]:
    """Words as they are written: `don't` is one word, untagged, and not `do` and `n't`."""
    sentence: Tagged = []
    merged_until = 0
    for number, line in enumerate(file.lines(), 1):
        if not line.strip() and sentence:
            yield sentence
            sentence, merged_until = [], 0
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        cells = [cell.strip() for cell in line.split("\t")]
        first, dash, last = cells[0].partition("-")
        if len(cells) < 4 or not (first + last).replace(".", "").isdecimal():
            raise UserError(
                f"{file.name}, line {number} is not CoNLL-U: ID, word, lemma, tag, by tabs."
            )
        if dash and last.isdecimal():
            sentence.append((cells[1], "_"))
            merged_until = int(last)
        elif first.isdecimal() and int(first) > merged_until:  # 8.1 is a word that was not written
            sentence.append((cells[1], cells[3].upper()))
    if sentence:
        yield sentence
