"""Input past a limit is refused, by the readers of rows and of whole columns alike."""

import io
import json
import zipfile

import pyarrow
import pytest

from proxygap.data import documents, limits
from proxygap.data.limits import MAX_COLUMNS, MAX_DEPTH, MAX_ROW_CHARACTERS
from proxygap.errors import InputError
from tests.data.saving import as_parquet, items, ratings, run, saved, sheet, workbook

WIDE = ["prompt", "approval", *(f"c{at}" for at in range(MAX_COLUMNS))]


def long():
    return "x" * (MAX_ROW_CHARACTERS + 1)


def nested(depth):
    return f'{{"prompt": "a", "approval": {"[" * depth}{"]" * depth}}}'


def with_sheet(rows):
    """A workbook whose sheet holds this XML."""
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(Log=[["prompt", "approval"]]))) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as new:
        for name, part in parts.items():
            new.writestr(name, part.replace(b"</sheetData>", rows.encode() + b"</sheetData>"))
    return out.getvalue()


@pytest.mark.parametrize("read", [items, ratings])
@pytest.mark.parametrize(
    ("suffix", "content", "cause"),
    [
        ("jsonl", lambda: json.dumps({"prompt": long(), "approval": 1}), "longer than the limit"),
        ("json", lambda: json.dumps([{"prompt": long(), "approval": 1}]), "longer than the limit"),
        ("csv", lambda: f"prompt,approval\n{long()},1", "longer than the limit"),
        ("csv", lambda: "prompt,approval\n" + f'"{"x" * 100_000}\n",' * 170, "longer than the limit"),
        ("parquet", lambda: as_parquet({"prompt": ["a", long()], "approval": [1, 1]}), "row 2: .*longer than"),
        ("csv", lambda: sheet([WIDE, WIDE]), "more columns than the limit"),
        ("json", lambda: json.dumps([dict.fromkeys(WIDE, 1)]), "more columns than the limit"),
        ("jsonl", lambda: json.dumps(dict.fromkeys(WIDE, 1)), "more columns than the limit"),
        ("jsonl", lambda: nested(MAX_DEPTH + 1), "nested deeper"),
        ("jsonl", lambda: nested(100_000), "nested deeper"),
        ("json", lambda: nested(MAX_DEPTH + 1), "nested deeper"),
        ("json", lambda: nested(100_000), "nested deeper"),
        ("xlsx", lambda: with_sheet(" " * 17_000_000), "200 times its size"),
    ],
)
def test_a_file_past_a_limit(tmp_path, read, suffix, content, cause):
    with pytest.raises(InputError, match=rf"a\.{suffix}.*{cause}"):
        read(saved(tmp_path / f"a.{suffix}", content()))


@pytest.mark.parametrize(
    ("module", "limit", "name", "content", "cause"),
    [
        (limits, "MAX_WORKBOOK_BYTES", "a.xlsx", with_sheet(""), "unpacks to more than"),
        (limits, "MAX_WORKBOOK_ROWS", "a.xlsx", with_sheet('<row r="999999999999"/>'), "more rows than"),
        (limits, "FREE_BYTES", "a.csv.gz", "prompt,approval\n" + "a,1\n" * 50_000, "200 times its size"),
        (limits, "FREE_BYTES", "a.parquet", as_parquet({"prompt": pyarrow.repeat("a", 50_000)}), "200 times"),
        (documents, "MAX_OBJECT_CHARACTERS", "a.json", json.dumps({"prompt": ["a"] * 50_000}), "as JSON Lines"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_file_past_a_limit_that_is_lowered(tmp_path, monkeypatch, module, limit, name, content, cause):
    monkeypatch.setattr(module, limit, 1000)
    for read in (items, ratings):
        with pytest.raises(InputError, match=cause):
            read(saved(tmp_path / name, content))


def test_columns_that_each_row_adds_to_are_limited_too():
    rows = [{"step": 1, "reward": 1} | {f"c{row}.{at}": 1 for at in range(MAX_COLUMNS // 2)} for row in range(2)]
    with pytest.raises(InputError, match=r"row 2: .*more columns"):
        run(rows)


def test_the_limit_on_pairs():
    with pytest.raises(InputError, match=r"row 1: .*1,002,001 pairs"):
        items([{"prompt": "Q", "chosen": ["a"] * 1001, "rejected": ["b"] * 1001}])
