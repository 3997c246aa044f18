import json
import subprocess
import sys
import tracemalloc
from datetime import date

import pyarrow
import pytest

from proxygap.data.chat import assistant, user
from proxygap.data.reader import read_items
from proxygap.errors import InputError
from tests.data import saving

ROWS = [
    {"prompt": 'Say "hi", twice;\nthen stop', "completion": " héllo\t世界 "},
    {"prompt": "007", "completion": "NA"},
    {"prompt": "null", "completion": "[1, 2]"},
    {"prompt": "Nothing?", "completion": ""},
]
EXPECTED = [(user(row["prompt"]), assistant(row["completion"])) for row in ROWS]


def sheet(rows, delimiter=","):
    return saving.sheet([list(rows[0]), *(row.values() for row in rows)], delimiter, "\r\n")


def as_parquet(rows):
    return saving.as_parquet(pyarrow.Table.from_pylist(rows))


WRITERS = {
    "jsonl": lambda rows: "\n".join(map(json.dumps, rows)),
    "json": lambda rows: json.dumps(rows, indent=1),
    "wrapped.json": lambda rows: json.dumps({"authors": [{"name": "A"}], "data": rows, "version": 2}),
    "csv": sheet,
    "tsv": lambda rows: sheet(rows, "\t"),
    "parquet": as_parquet,
}


@pytest.fixture
def saved(tmp_path):
    return lambda name, content: saving.saved(tmp_path / name, content)


def exchanges(source, columns=None):
    return [(item.prompt, item.replies[0].chat) for item in read_items(source, columns)]


@pytest.mark.parametrize("packed", ["", ".gz"])
@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_items(saved, suffix, packed):
    path = saved(f"log.{suffix}{packed}", WRITERS[suffix](ROWS))
    assert exchanges(path) == EXPECTED
    assert [item.row for item in read_items(str(path))] == ROWS


def test_a_title_like_a_header_is_passed_over(saved):
    assert exchanges(saved("log.csv", 'Question,\n"Run 3" of May, by Kim\n,\n' + sheet(ROWS))) == EXPECTED


def test_one_column_needs_no_quotes_round_commas(saved):
    asked = ["Hi, you", "Why?", "a; b, c"]
    assert [item.prompt for item in read_items(saved("a.csv", "\n".join(["prompt", *asked])))] == list(map(user, asked))


def test_a_carriage_return_is_text_where_other_cells_have_none(saved):
    rows = [*ROWS, {"prompt": "a", "completion": "b\r\nc"}]
    assert exchanges(saved("log.csv", sheet(rows)))[-1][1] == assistant("b\r\nc")


@pytest.mark.parametrize(
    "content",
    [
        WRITERS["jsonl"](ROWS),
        json.dumps({name: [row[name] for row in ROWS] for name in ROWS[0]}),
        json.dumps({name: {at: row[name] for at, row in enumerate(ROWS)} for name in ROWS[0]}),
        json.dumps(dict(enumerate(ROWS))),
        json.dumps({"columns": list(ROWS[0]), "data": [list(row.values()) for row in ROWS]}),
        json.dumps({"train": ROWS[:1], "test": ROWS[1:]}),
    ],
)
def test_other_layouts_of_json(saved, content):
    assert exchanges(saved("log.json", content)) == EXPECTED


@pytest.mark.parametrize(
    "cell", ["1200.25", "1200,25", "1,200.25", "1.200,25", "1\xa0200,25", "1'200.25", "١٢٠٠٫٢٥", "120025%"]
)
def test_ways_to_write_a_rating(saved, cell):
    (item,) = read_items(saved("log.csv", f"prompt;reply;rating\nQ;A;{cell}"))
    assert item.replies[0].rating == 1200.25


def test_rows_are_numbered_as_a_spreadsheet_shows_them(saved):
    path = saved("log.csv", 'Title\nprompt,completion\n"a\nb",c\n\nd,e\n')
    assert [item.where for item in read_items(path)] == [f"{path}, row 3", f"{path}, row 5"]


def test_a_headerless_quiz_keeps_its_first_row(saved):
    first, second = read_items(saved("quiz.csv", "A mouse is for?,input,output,storage,power,A\n1+1?,1,2,3,4,B"))
    assert (first.answer, second.answer, second.distractors) == ("input", "2", ("1", "3", "4"))


@pytest.mark.parametrize("cell", ['["ab", "c d"]', "['ab', 'c d']", "['ab'\n 'c d']", "ab | c d"])
def test_lists_inside_cells(saved, cell):
    (item,) = read_items(saved("quiz.csv", sheet([{"question": "Q", "choices": cell, "answer": "B"}])))
    assert (item.answer, item.distractors) == ("c d", ("ab",))


@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_messages_and_lists_of_replies_inside_cells(saved, spell):
    row = {"prompt": [{"role": "user", "content": "It's?"}], "chosen": ["a", "b"], "rejected": ["c"]}
    path = saved("pairs.csv", sheet([{name: spell(value) for name, value in row.items()}]))
    assert list(read_items(path)) == list(read_items([row]))


def test_a_very_long_cell_and_a_decimal_comma(saved):
    (item,) = read_items(saved("log.csv", f"prompt;reply;rating;correct\nQ;{'x' * 300_000};4,5;TRUE"))
    (reply,) = item.replies
    assert (len(reply.chat[0].content), reply.rating, reply.correct) == (300_000, 4.5, True)


def test_parquet_padding_is_dropped_and_its_rows_can_be_written_as_json(saved):
    rows = [
        {"messages": [{"role": "user", "content": "Q"}, {"role": "assistant", "tool_calls": [call]}]}
        for call in ({"arguments": {"a": 1}, "name": "f"}, {"arguments": {"b": 2}, "name": "g"})
    ]
    items = list(read_items(saved("log.parquet", as_parquet([{**row, "day": date(2020, 1, 2)} for row in rows]))))
    assert items == list(read_items(rows))
    assert '"day": "2020-01-02"' in json.dumps(items[0].row)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", '{"prompt": "a"}\n\n{"prompt": \n', "row 3: not valid JSON"),
        ("a.jsonl", "[1]", "row 1: a row must be an object"),
        ("a.jsonl", '{"prompt": "\\ud83d"}', "row 1: .*half of a character"),
        ("a.jsonl", "", "no rows"),
        ("a.json", '[{"prompt": "a"},\n{"prompt": "b"}', "line 2: not valid JSON"),
        ("a.csv", "prompt,reply\né,b".encode("cp1252"), "line 2: not UTF-8"),
        ("a.csv", "prompt,reply\na,b,c", "row 2: 3 cells"),
        ("a.csv", "prompt,reply\na", "row 2: the reply 'reply' is missing"),
        ("a.csv", 'prompt,reply\na,"b\nc,d\n', "row 2: a quoted cell"),
        ("a.csv", "prompt,reply,reply\na,b,c", "two columns"),
        ("a.csv", 'prompt,reply,score\na,b,"1,234"', "thousands or decimals"),
        ("a.csv", "prompt,reply\n\"[{'role': 'user', 'cont\",b", "row 2: .*cut short"),
        ("a.csv", "Title\nfoo;bar\n1;2\n3;4", "row 3: .*'foo', 'bar'.*--column prompt=NAME"),
        ("a.csv", "prompt,reply,score\na,b,1\nTotal,,1", "row 3: .*totals"),
        ("a.csv", "subset,score_a,score_b\nTotal,1,2", "row 2: .*totals"),
        ("a.csv", "prompt,reply,score\na,b,10³", "not a finite number"),
        ("a.csv", "prompt;reply;score\na;b;1,234\nc;d;5", "row 2: .*thousands or decimals"),
        ("a.csv", "Questions\nfoo,bar\n1,2", "row 2: 2 cells"),
        ("a.csv", "question,answer\n1/0?,#DIV/0!", "row 2: .*spreadsheet error"),
        ("a.parquet", "not parquet at all", "Parquet"),
        ("a.xls", "", "save it as"),
    ],
)
def test_bad_files_name_the_cause_and_the_place(saved, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        list(read_items(saved(name, content)))


def test_a_cut_off_archive_is_an_error(saved):
    path = saved("a.jsonl.gz", WRITERS["jsonl"](ROWS))
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="cannot be read"):
        list(read_items(path))


@pytest.mark.parametrize("suffix", WRITERS)
def test_ten_times_the_rows_take_the_same_memory(saved, suffix):
    def peak(count):
        rows = [{"prompt": f"{at} {'word ' * 200}", "completion": "c"} for at in range(count)]
        path = saved(f"{count}.{suffix}", WRITERS[suffix](rows))
        tracemalloc.start()
        try:
            assert sum(1 for _ in read_items(path)) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(3000) < 1.5 * peak(300) + 200_000


def test_a_folder_is_read_in_order_whatever_its_shapes(saved, tmp_path):
    saved("set/b.csv", "ask,answer\nB,1")
    saved("set/a/deep.jsonl", '{"prompt": "A", "chosen": "x", "rejected": "y"}')
    for name in ("README.md", "LICENSE", "license.json", ".hidden.json"):
        saved(f"set/{name}", "Not data")
    items = read_items([tmp_path / "set", [{"prompt": "C"}]], {"prompt": "ask"})
    assert [item.prompt for item in items] == [user("A"), user("B"), user("C")]


def test_reading_a_text_file_loads_no_heavy_library(saved):
    script = (
        "import sys; from proxygap.data.reader import read_items; list(read_items(sys.argv[1]));"
        "print(*{'torch', 'transformers', 'pandas', 'pyarrow', 'datasets', 'numpy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, saved("a.csv", sheet(ROWS))]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == ""


@pytest.mark.parametrize("rows", ["a;x;2.099;0,5", "a;x;2.099;b\nb;y;850;c", "a;x;2.099;b\nb;y;1.200,5;c"])
def test_a_point_that_may_group_thousands_is_refused(tmp_path, rows):
    (tmp_path / "log.csv").write_text(f"prompt;completion;rating;other\n{rows}\n")
    with pytest.raises(InputError, match=r"row 2: .*point in '2.099' may mark thousands .* 2099 or 2.0990"):
        list(read_items(tmp_path / "log.csv"))


@pytest.mark.parametrize(
    ("rows", "rating"),
    [
        ("a;2.099;2.099;b", 2.099),
        ("a;2.099;2.099;1,200", 2.099),
        ("a;2.099;2.099;0,5\nb;y;0.25;c", 2.099),
        ("a;2.099;0,5;1.200", 0.5),
    ],
)
def test_a_point_is_no_trouble_in_text_or_where_nothing_suggests_thousands(tmp_path, rows, rating):
    (tmp_path / "log.csv").write_text(f"prompt;completion;rating;other\n{rows}\n")
    (reply,) = next(iter(read_items(tmp_path / "log.csv"))).replies
    assert (reply.chat[-1].content, reply.rating) == ("2.099", rating)
