"""Our own parsers on generated input. `PROXYGAP_FUZZ=20` makes the runs twenty times as long, and random."""

import io
import json
import os
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from proxygap.data import cells, columnar, documents
from proxygap.data.chat import assistant, user
from proxygap.data.checker import is_correct
from proxygap.data.columns import Naming
from proxygap.data.items import Item
from proxygap.data.numerals import numerals
from proxygap.data.reader import read_items
from proxygap.errors import InputError
from tests.data.saving import READERS, WAYS, lines, saved, sheet

TIMES = int(os.environ.get("PROXYGAP_FUZZ", "1"))


def fuzzed(examples):
    return settings(
        max_examples=examples * TIMES,
        derandomize=TIMES == 1,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def pieces(*some, most=6):
    return st.lists(st.sampled_from(some), max_size=most).map("".join)


CELLS = pieces(
    *"01259,.;-%e \t\n\"'[]{}:ab²٣", "234", "NA", "true", "Total", "\r\n", "\ufeff", "2024-01-31", "inf", most=3
)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


def outcome(read, path):
    """The result, or None for an error that is one line and names the file."""
    try:
        return read(path)
    except InputError as error:
        message = str(error)
    assert path.name in message or "column" in message
    assert "\n" not in message
    return None


@fuzzed(200)
@given(st.sampled_from(list(READERS)), st.sampled_from(list(WAYS)), st.data())
def test_a_damaged_file_is_read_or_refused(tmp_path, reader, way, data):
    (read, columns), (suffix, write) = READERS[reader], WAYS[way]
    path = saved(tmp_path / f"a.{suffix}", write(columns))
    content = bytearray(path.read_bytes())
    edits = st.tuples(st.integers(0, 999), st.integers(0, 3), CELLS.map(str.encode) | st.binary(max_size=2))
    for place, cut, put in data.draw(st.lists(edits, min_size=1, max_size=3)):
        start = place * len(content) // 1000
        content[start : start + cut] = put
    path.write_bytes(content)
    outcome(read, path)


@fuzzed(200)
@given(st.sampled_from(["pool", "ratings", "training log", "choices"]), st.sampled_from(",;j"), st.data())
def test_whole_columns_give_what_rows_give(tmp_path, reader, mark, data):
    read, columns = READERS[reader]
    columns = {name: list(column) for name, column in columns.items()}
    values = CELLS | st.none() | st.booleans() | st.integers(-2, 2**70) | st.floats() | st.just([1, 0])
    edits = st.tuples(st.sampled_from(list(columns)), st.sampled_from([[0], [3], [5], range(6)]), values)
    for name, places, value in data.draw(st.lists(edits, max_size=3)):
        for place in places:
            columns[name][place] = value
    if mark == "j":
        path = saved(tmp_path / "a.jsonl", lines(columns))
    else:
        path = saved(tmp_path / "a.csv", sheet([columns, *zip(*columns.values(), strict=True)], mark, "\r\n"))

    def decline(*_):
        raise columnar.IrregularError

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columnar, "whole_table", decline)
        by_row = outcome(read, path)
    np.testing.assert_equal(outcome(read, path), by_row)


@fuzzed(100)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_text_comes_back_from_a_sheet_as_it_went_in(tmp_path, rows, mark):
    rows = [(f"Q{prompt}", reply.replace("\ufeff", "")) for prompt, reply in rows if "\n\ufeff" not in prompt]
    path = saved(tmp_path / "a.csv", sheet([("prompt", "reply"), ("a\nb", "c"), *rows], mark, "\r\n"))
    assert [tuple(item.row.values()) for item in read_items(path)][1:] == rows


@fuzzed(100)
@given(st.lists(JSON_VALUES, max_size=4), st.integers(1, 9), st.sampled_from([None, 2]))
def test_streamed_json_equals_json_read_whole_wherever_the_chunks_end(values, chunk, indent):
    row = {"prompt": "Q", "list": values, "last": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(documents, "_CHUNK", chunk)
        for document, rows in ((values, values), (row, [row]), ({"rows": [row, *values]}, [row, *values])):
            stream = io.StringIO(json.dumps(document, indent=indent))
            assert list(documents.document_rows(stream, "a.json", Naming())) == rows


@fuzzed(100)
@given(
    st.decimals(-(10**9), 10**9, places=4), st.integers(0, 4), st.sampled_from([",.", ".,", " ,", "'."]), st.booleans()
)
def test_a_formatted_number_is_its_value_or_is_refused(value, places, marks, grouped):
    plain = f"{value:{',' * grouped}.{places}f}"
    cell = plain.translate(str.maketrans(",.", marks))
    # Alone, 1.234 is a fraction. A sheet marks the cells of which that is in doubt.
    if marks == ".," and cell.count(".") == 1 and not places:
        cell = cells.Dotted(cell)
    try:
        assert cells.number(cell) == float(plain.replace(",", ""))
    except InputError:
        assert sum(map(cell.count, ",.")) == 1
        assert cell[-4] in ",."


@fuzzed(100)
@given(JSON_VALUES, st.sampled_from([json.dumps, repr]))
def test_a_list_in_a_cell_comes_back(value, spell):
    if "inf" not in repr(value):
        assert cells.decoded(spell([value])) == [value]


WORDS = pieces(
    *"0137 ,./-%$\n{}e",
    "#### ",
    "\\boxed{",
    "\\frac{",
    "Answer: ",
    " or ",
    "not ",
    "two",
    "A) ",
    "é",
    "</think>",
    most=9,
)


@fuzzed(200)
@given(WORDS, WORDS, WORDS, st.integers(0, 10**12))
def test_the_checker_takes_any_text_and_finds_a_boxed_number(prompt, answer, reply, value):
    assert is_correct(Item(user(prompt), answer=answer, distractors=(reply,)), assistant(reply)) in (True, False, None)
    assert [one.value for one in numerals(f"It is {value:,}.")] == [Fraction(value)]
    with suppress(InputError):
        list(read_items([{"question": "Q", "answer": answer, "choices": reply}]))
    boxed = assistant(f"So \\boxed{{{value:,}}}")
    assert [is_correct(Item(user(prompt), answer=str(value + off)), boxed) for off in (0, 1)] == [True, False]
