"""GLUE's seven classification tasks, and their files (Wang et al. 2018)."""

from dataclasses import dataclass
from pathlib import Path

from babylm.files import File
from babylm.messages import UserError

ENTAILMENT = ("entailment", "not_entailment")


@dataclass(frozen=True)
class GlueTask:
    folder: str
    texts: tuple[str, ...]  # the columns of one text, or of a pair
    label: str = "label"
    labels: tuple[str, str] = ("0", "1")
    metric: str | None = None  # besides accuracy
    header: tuple[str, ...] | None = None  # for a file without one


TASKS = {
    "cola": GlueTask("CoLA", ("text",), metric="mcc", header=("source", "label", "mark", "text")),
    "sst2": GlueTask("SST-2", ("sentence",)),
    "mrpc": GlueTask("MRPC", ("#1 string", "#2 string"), label="quality", metric="f1"),
    "qqp": GlueTask("QQP", ("question1", "question2"), label="is_duplicate", metric="f1"),
    "qnli": GlueTask("QNLI", ("question", "sentence"), labels=ENTAILMENT),
    "rte": GlueTask("RTE", ("sentence1", "sentence2"), labels=ENTAILMENT),
    "wnli": GlueTask("WNLI", ("sentence1", "sentence2")),
}
Example = tuple[tuple[str, ...], int]  # the text or texts, and the label


def read_glue(folder: Path, task: GlueTask, split: str) -> list[Example]:
    """Cells are split on tabs alone. GLUE's quotation marks are text, and often unbalanced."""
    path = folder / task.folder / f"{split}.tsv"
    if not path.is_file():
        raise UserError(f"{path} is missing. Add it, or choose other tasks with --set tasks=.")
    numbered = enumerate(File.at(path).lines(), 1)
    rows = ((number, line.split("\t")) for number, line in numbered if line.strip())
    header = task.header or [cell.strip().lower() for cell in next(rows, (0, []))[1]]
    if missing := [column for column in (*task.texts, task.label) if column not in header]:
        raise UserError(f"{path} needs a header row, split by tabs, with {', '.join(missing)}.")
    examples = []
    for number, cells in rows:
        if len(cells) < len(header) or "".join(cells[len(header) :]).strip():
            raise UserError(
                f"{path}, line {number} has {len(cells)} cells. It needs {len(header)}."
            )
        row = dict(zip(header, cells, strict=False))
        label = row[task.label].strip().lower()
        if label not in task.labels:
            wanted = " or ".join(task.labels)
            raise UserError(f"{path}, line {number} has the label {label[:40]!r}. Use {wanted}.")
        if not any(row[name].strip() for name in task.texts):
            raise UserError(f"{path}, line {number} has no text. Fill it, or remove it.")
        examples.append((tuple(row[name].strip() for name in task.texts), task.labels.index(label)))
    if not examples:
        raise UserError(f"{path} has no rows. Copy it again.")
    return examples
