"""What a workbook has and a CSV file has not."""

import re
from datetime import datetime
from zipfile import ZipFile

import pytest

from proxygap.data.chat import user
from proxygap.data.reader import read_items
from proxygap.errors import InputError
from tests.data import saving

HEADER = ["Prompt", "Completion", "Rating", "Correct", "Day"]
ROWS = [['Say "hi",\tthen\nstop', "привет 世界", 4.5, True, datetime(2026, 3, 1)], ["2 + 2?", 4, 1, False, None]]


def workbook(path, **sheets):
    return saving.saved(path, saving.workbook(**sheets))


def replies(source):
    return [(one.chat[0].content, one.rating, one.correct) for item in read_items(source) for one in item.replies]


def test_a_workbook_with_a_title_and_blank_rows(tmp_path):
    path = workbook(tmp_path / "log.xlsx", Log=[["Ratings, March"], [], HEADER, ROWS[0], [], ROWS[1]])
    first, second = read_items(path)
    assert replies(path) == [("привет 世界", 4.5, True), ("4", 1, False)]
    assert (first.prompt, first.row["Day"]) == (user(ROWS[0][0]), "2026-03-01")
    assert second.where.endswith("row 6")


def test_one_of_several_sheets_must_be_named(tmp_path):
    path = workbook(tmp_path / "log.xlsx", Old=[HEADER, ROWS[0]], New=[HEADER, ROWS[1]])
    assert replies(f"{path}:new") == [("4", 1, False)]
    for source in (path, f"{path}:Other"):
        with pytest.raises(InputError, match="Old, New; name one"):
            replies(source)


def test_a_number_is_no_thousand_beside_a_decimal_comma(tmp_path):
    path = workbook(tmp_path / "log.xlsx", Log=[HEADER[:3], ["a", "0,5", 2.099]])
    assert replies(path) == [("0,5", 2.099, None)]


def test_a_formula_gives_its_saved_value_and_without_one_its_text(tmp_path):
    rows = [HEADER[:3], ["a", "plain", 1], [], ["b", "== Heading ==", "=1+1"], ["c", "d", '=""']]
    unopened = workbook(tmp_path / "unopened.xlsx", Log=rows)
    with pytest.raises(InputError, match=r"row 4.*=1\+1"):
        replies(unopened)

    with ZipFile(unopened) as old, ZipFile(tmp_path / "opened.xlsx", "w") as new:
        for name in old.namelist():
            part = re.sub(rb"<f>1\+1</f>.*?</c>", b"<f>1+1</f><v>2</v></c>", old.read(name))
            new.writestr(name, part.replace(b'<c r="C5">', b'<c r="C5" t="str">'))
    assert replies(tmp_path / "opened.xlsx") == [("plain", 1, None), ("== Heading ==", 2, None), ("d", None, None)]


def test_a_damaged_workbook_is_refused(tmp_path):
    path = workbook(tmp_path / "log.xlsx", Log=[HEADER, *ROWS])
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"log\.xlsx cannot be read as an Excel workbook"):
        replies(path)
