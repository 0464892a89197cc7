"""What the readers of tables and of plain lines have in common."""

import re
from collections.abc import Collection

from babylm.config import DataConfig
from babylm.data.records import Record, column_name
from babylm.data.transcript import EVERY_COLUMN, UNTRANSCRIBED
from babylm.spreadsheets import cell_as_typed

_UNTRANSCRIBED = re.compile(r"(?<!\S)(?:xxx|yyy|www)(?![\w-]|\.\w)")


def flaw_of(text: str) -> str:
    """Text that was copied out of CHAT often keeps its marks for speech that was not understood."""
    return UNTRANSCRIBED if _UNTRANSCRIBED.search(text) else ""


def columns_asked_for(
    row: Record, settings: DataConfig, already_read: Collection[str]
) -> tuple[tuple[str, str], ...]:
    """The column that data.match_in names, or for an export all those that are not read anyway."""
    if settings.match_in == "text":
        return ()
    if settings.match_in == EVERY_COLUMN:
        names = {name: name for name in row if column_name(name) not in already_read}
    else:
        wanted = column_name(settings.match_in.lstrip("%"))
        names = {name: settings.match_in for name in row if column_name(name) == wanted}
    cells = {name: "" if row[name] is None else str(row[name]) for name in names}
    return tuple((names[name], cell_as_typed(cell).strip()) for name, cell in cells.items())
