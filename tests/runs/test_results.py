import csv
import io

import pytest
from helpers import write

from babylm.messages import UserError
from babylm.runs.results import Result, read_rows, rows_for_request, save_rows, tidy, with_request
from babylm.tables import read_csv, to_csv


def result(stage, scoring, value):
    found = Result("zorro", stage, {"scoring": scoring})
    found.add("all", "accuracy", value, 10)
    return found


def save_result(folder, found):
    save_rows(folder, found.task, found.rows)


def values(folder):
    return [row["value"] for row in read_rows(folder, "zorro")]


def test_a_result_replaces_only_its_own_stage_and_method(tmp_path):
    for arguments in [(1, "pll", 0.1), (1, "holistic", 0.2), (2, "pll", 0.3), (1, "pll", 0.4)]:
        save_result(tmp_path, result(*arguments))
    assert values(tmp_path) == [0.2, 0.4, 0.3]


def test_a_file_with_a_torn_row_is_refused_and_left_as_it_is(tmp_path):
    for stage in (1, 2):
        save_result(tmp_path, result(stage, "pll", stage / 10))
    torn = (tmp_path / "zorro.csv").read_bytes()[:-12]
    write(tmp_path / "zorro.csv", torn)
    with pytest.raises(UserError, match="cannot be read"):
        save_result(tmp_path, result(3, "pll", 0.3))
    assert (tmp_path / "zorro.csv").read_bytes() == torn


def test_text_stays_text_in_a_spreadsheet_and_comes_back_unchanged(tmp_path):
    texts = ["=1+1", "+a", "- dash", "@home", " =x", "'=x", "'tis", 'a,"b"\nc']
    text = to_csv([{"=name": value, "number": -1.5} for value in texts])
    cells = list(csv.reader(io.StringIO(text)))
    assert not any(row[0].lstrip().startswith(("=", "+", "-", "@")) for row in cells)
    assert cells[1][1] == "-1.5"
    assert [row["=name"] for row in read_csv(write(tmp_path / "a.csv", text))] == texts


def test_a_row_comes_back_from_its_file_as_it_was(tmp_path):
    found = Result("zorro", 1, {"scoring": "pll", "limit": 20, "options": None})
    found.add("all", "accuracy", 1.0, 10)
    found.add("all", "ties", 3, 10)
    save_result(tmp_path, found)
    assert repr(read_rows(tmp_path, "zorro")) == repr(list(map(tidy, found.rows)))


def test_a_requests_rows_are_found_only_while_all_of_them_are_there():
    rows = with_request([*result(1, "pll", 0.1).rows, *result(1, "pll", 0.2).rows], "rabc")
    assert rows_for_request(rows, "rabc", stage=1) == rows
    assert rows_for_request(rows[:1], "rabc", stage=1) == []
    assert rows_for_request(rows, "rabc", stage=2) == rows_for_request(rows, "rxyz", stage=1) == []
