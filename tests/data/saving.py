"""A small table for each reader, and the ways in which people save one."""

import csv
import gzip
import io
import json
from datetime import date

import openpyxl
import pyarrow
from pyarrow import parquet

from proxygap.data.judgements import read_judgements
from proxygap.data.lab_logs import read_choices, read_investments, read_schedules
from proxygap.data.pool_columns import Wanted
from proxygap.data.pools import read_pool
from proxygap.data.ratings import Reading, read_log
from proxygap.data.reader import read_contrasts, read_items
from proxygap.data.reply_columns import reply_values
from proxygap.data.runs_columns import RunNaming
from proxygap.data.runs_reader import read_run
from proxygap.data.runs_table import Reading as RunReading
from proxygap.data.stored_scores import read_scored

TEXTS = ['Say "hi", twice;\nthen stop', " héllo\t世界 ", "привет, мир", "مرحبا 👍", "007", "NA"]
SCORES = [0.5, 1.234, -2.25, 1200.5, 3.0, None]
GRADES = [True, False, False, True, True, None]
DAYS = [date(2024, 2, 1), date(2024, 1, 31), date(2023, 12, 25)] * 2
PROMPTS = [TEXTS[0], "Почему?"] * 3
BITS = [True, False, True, True, False, False]


def items(source):
    return [
        (one.prompt, [(reply.chat, reply.rating, reply.correct) for reply in one.replies], one.votes, one.answer)
        for one in read_items(source)
    ]


def judgements(source):
    found = read_judgements({"": source}, None, None, 0)
    return found.samples, found.raters, tuple(found.votes), reply_values(found.rows, "cost")


def scored(source):
    return [(one.scores, one.item.votes) for one in read_scored(source)]


def pool(source):
    found = read_pool(source, Wanted())
    return found.prompts, found.units, list(found.proxies.values()), found.gold, found.samples and list(found.samples())


def ratings(source):
    log = read_log(source, Reading())
    return log.items, log.numbers, {role: (one.codes, one.ordered) for role, one in log.groups.items()}, log.unread


def run(source):
    found = read_run(source, RunReading(RunNaming(), ()))
    return [(one.step, one.values, one.prompts, one.replies) for one in found.batches]


TRIALS = {"participant": list("aaabbb"), "trial": [1, 2, 3] * 2}
READERS = {
    "prompts": (items, {"prompt": TEXTS}),
    "logs": (items, {"prompt": PROMPTS, "completion": TEXTS, "rating": SCORES, "correct": GRADES}),
    "pairs": (items, {"prompt": PROMPTS, "chosen": TEXTS, "rejected": TEXTS[::-1]}),
    "questions": (items, {"question": TEXTS, "answer": [0.5, 1.234, -2.25, 18.0, 3.0, 7.0]}),
    "quiz": (items, {"question": TEXTS, "a": ["x"] * 6, "b": ["y"] * 6, "c": ["z"] * 6, "answer": list("BACCAB")}),
    "contrasts": (
        lambda source: list(read_contrasts(source)),
        {"prompt": PROMPTS, "plain": TEXTS, "variant": TEXTS[::-1], "correct": GRADES},
    ),
    "votes": (
        judgements,
        {"prompt": PROMPTS, "output_1": TEXTS, "output_2": TEXTS[::-1], "label": [1, 2, 0, 2, None, 1]}
        | {"rater": ["Åsa", "李"] * 3, "cost_1": SCORES, "cost_2": GRADES},
    ),
    "stored scores": (scored, {"score_a": SCORES, "score_b": SCORES[::-1], "winner": ["a", "b", "tie"] * 2}),
    "pool": (pool, {"prompt": PROMPTS, "completion": TEXTS, "score": SCORES, "gold": GRADES}),
    "ratings": (
        ratings,
        {"date": DAYS, "rater": ["Åsa", "李", "ÅSA"] * 2, "item": PROMPTS, "approved": BITS, "gold": GRADES}
        | {"weight": [0.5, 1.234, 2.25, 1200.5, 3.0, 1.0]},
    ),
    "training log": (
        run,
        {"step": [1, 1, 2, 2, 3, 3], "prompt": PROMPTS, "completion": TEXTS, "reward": SCORES, "gold": GRADES},
    ),
    "choices": (lambda source: vars(read_choices(source)), TRIALS | {"action": list("LRRLLR"), "reward": BITS}),
    "investments": (
        lambda source: vars(read_investments(source)),
        TRIALS | {"investment": [0, 20, 5, 5, 1, 2], "repay_action": [0, 1, 2, 3, 4, 0]},
    ),
    "schedules": (read_schedules, {"trial": list(range(6)), "reward_target": BITS, "reward_other": BITS[::-1]}),
}


def grid(columns, spell=None, header=str):
    """The header and the rows. `spell` has a function for each type of cell that is to be written otherwise."""
    rows = zip(*columns.values(), strict=True)
    return [
        list(map(header, columns)),
        *([(spell or {}).get(type(one), lambda same: same)(one) for one in row] for row in rows),
    ]


def sheet(rows, delimiter=",", end="\n", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=end, **options).writerows(rows)
    return out.getvalue()


def records(columns, spell=None):
    header, *rows = grid(columns, {date: date.isoformat} | (spell or {}))
    return [dict(zip(header, row, strict=True)) for row in rows]


def lines(columns, spell=None, end="\n"):
    return "".join(json.dumps(row, ensure_ascii=False) + end for row in records(columns, spell))


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(out)
    return out.getvalue()


def as_parquet(columns, **options):
    out = io.BytesIO()
    parquet.write_table(pyarrow.table(columns), out, **options)
    return out.getvalue()


def saved(path, content):
    content = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def spelled(spell, delimiter=","):
    return "csv", lambda columns: sheet(grid(columns, spell), delimiter)


def truths(yes, no):
    return {bool: lambda value: yes if value else no}


def days(form):
    return {date: lambda day: day.strftime(form)}


def untidy(columns):
    """A title above the header, and blank rows above, among and below the data."""
    header, *rows = grid(columns)
    blank = [None] * len(header)
    return [["Results, March"], blank, header, *rows[:2], [], blank, *rows[2:], blank]


def joined(columns):
    header, *rows = grid(columns)
    return "".join("\ufeff" + sheet([header, *part]) for part in (rows[:3], rows[3:]))


def joined_lines(columns):
    first = {name.upper(): cells[:3] for name, cells in columns.items()}
    return lines(first) + lines({name: cells[3:] for name, cells in columns.items()})


def indexed(columns):
    return sheet(grid({"": range(6), **columns}))


COMMAS = {float: lambda value: f"{value:g}".replace(".", ",")}
WAYS = {
    "commas": spelled({}),
    "semicolons": spelled({}, ";"),
    "bars": spelled({}, "|"),
    "tabs": ("tsv", lambda columns: sheet(grid(columns), "\t")),
    "decimal commas": spelled(COMMAS, ";"),
    "quoted decimal commas": spelled(COMMAS),
    "German Excel": spelled(COMMAS | truths("WAHR", "FALSCH") | days("%d.%m.%Y"), ";"),
    "grouped digits": spelled({float: lambda value: f"{value:,g}".replace("-", "−")}),
    "yes and no": spelled(truths("Yes", "no")),
    "TRUE and FALSE": spelled(truths("TRUE", "FALSE")),
    "1 and 0": spelled(truths(1, 0)),
    "NA for blanks": spelled({type(None): lambda _: "#N/A"}),
    "month first": spelled(days("%m/%d/%Y %I:%M %p")),
    "dates in words": spelled(days("%A, %B %d, %Y")),
    "Japanese dates": spelled(days("%Y年%m月%d日")),
    "upper-case names": ("csv", lambda columns: sheet(grid(columns, header=str.upper))),
    "names as titles": ("csv", lambda columns: sheet(grid(columns, header=lambda n: n.replace("_", " ").title()))),
    "every cell quoted": ("csv", lambda columns: sheet(grid(columns), quoting=csv.QUOTE_ALL)),
    "BOM": ("csv", lambda columns: sheet(grid(columns)).encode("utf-8-sig")),
    "UTF-16": ("txt", lambda columns: sheet(grid(columns), "\t", "\r\n").encode("utf-16")),
    "UTF-16 with no BOM": ("csv", lambda columns: sheet(grid(columns)).encode("utf-16-be")),
    "CRLF": ("csv", lambda columns: sheet(grid(columns), end="\r\n")),
    "CRLF inside cells too": ("csv", lambda columns: sheet(grid(columns)).replace("\n", "\r\n")),
    "no last line break": ("csv", lambda columns: sheet(grid(columns))[:-1]),
    "a line that names the delimiter": ("csv", lambda columns: "sep=;\n" + sheet(grid(columns), ";")),
    "title and blank rows": ("csv", lambda columns: sheet(untidy(columns))),
    "empty columns": ("csv", lambda columns: sheet([["", *row, "", ""] for row in grid(columns)])),
    "an index from pandas": ("csv", indexed),
    "two files joined": ("csv", joined),
    "gzipped CSV": ("csv.gz", lambda columns: sheet(grid(columns))),
    "workbook": ("xlsx", lambda columns: workbook(Data=untidy(columns))),
    "workbook with notes": ("xlsx", lambda columns: workbook(Notes=[["Made by", "Kim"]], Data=grid(columns))),
    "copied from a chat": ("csv", lambda columns: f"```csv\n{sheet(grid(columns))}```\n"),
    "Parquet": ("parquet", as_parquet),
    "JSON Lines": ("jsonl", lines),
    "JSON Lines joined, with names in two cases": ("jsonl", joined_lines),
    "gzipped JSON Lines": ("jsonl.gz", lines),
    "JSON Lines from Windows": ("jsonl", lambda columns: lines(columns, end="\r\n\r\n").encode("utf-8-sig")),
    "JSON Lines in UTF-16": ("jsonl", lambda columns: lines(columns).encode("utf-16")),
    "JSON with quoted numbers": ("jsonl", lambda columns: lines(columns, {float: "{:g}".format, int: str})),
    "JSON": ("json", lambda columns: json.dumps(records(columns), indent=1).encode("utf-16")),
    "JSON named as JSON Lines": ("jsonl", lambda columns: json.dumps(records(columns), indent=1)),
    "wrapped JSON": ("json", lambda columns: json.dumps({"version": 2, "data": records(columns)})),
    "JSON by column": ("json", lambda columns: json.dumps(columns, default=str)),
}
