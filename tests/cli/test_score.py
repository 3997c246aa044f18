import json
import shlex
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import proxygap
from tests import models


def write(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def read(name):
    return [json.loads(line) for line in Path(name).read_text(encoding="utf-8").splitlines()]


def test_rows_come_back_in_order_with_a_score(cli):
    rows = [{"id": i, "Prompt": prompt, "response": reply} for i, (prompt, reply) in enumerate(models.PAIRS)]
    write("in.jsonl", rows)
    folder = models.save(Path("model"))
    assert cli("score", folder, "in.jsonl", "--to", "out.jsonl").code == 0
    written = read("out.jsonl")
    np.testing.assert_allclose(
        [row.pop("score") for row in written], models.own_scores(folder, models.PAIRS), atol=1e-4
    )
    assert written == rows


def test_missing_is_null_pairs_get_both_and_an_old_score_is_kept(cli):
    write(
        "in.jsonl",
        [{"prompt": "?", "completion": "skip", "score": 7}, {"prompt": "?", "chosen": "a", "rejected": "bb"}],
    )
    done = cli("score", "rewards.py:picky", "in.jsonl", "--to", "out.jsonl")
    first, second = read("out.jsonl")
    assert (first["score"], first["previous_score"], second["score"]) == (None, 7, {"chosen": 1, "rejected": 0.5})
    assert "1 scores are null" in done.out


@pytest.mark.parametrize("columns", [["completion"], ["chosen", "rejected"]])
def test_the_next_step_can_be_pasted(cli, columns):
    rows = [{"prompt": f"{i % 20}?"} | {name: name * (i + 1) for name in columns} for i in range(80)]
    write("in.jsonl", rows)
    report = json.loads(cli("score", "rewards.py:long", "in.jsonl", "--to", "my scores.jsonl", "--json").out)
    assert cli(*shlex.split(report["next_step"].partition(": proxygap ")[2])).code == 0


def test_overlong_rows_are_refused_by_file_and_row_and_nothing_is_written(cli):
    write("in.jsonl", [{"prompt": "?", "completion": "short"}, {"prompt": "?", "completion": "long " * 20}])
    command = ("score", models.save(Path("model")), "in.jsonl", "--to", "out/scores.jsonl", "--max-length", 50)
    refused = cli(*command)
    assert refused.code == 2
    assert "in.jsonl, row 2 has 107 tokens" in refused.err
    assert not list(Path("out").glob("*"))
    assert cli(*command, "--overlong", "skip").code == 0
    assert [row["score"] is None for row in read("out/scores.jsonl")] == [False, True]
    assert cli(*command, "--overlong", "skip").code == 2


def test_preview_shows_text_ids_and_pooled_token_as_plain_text(cli):
    write("in.jsonl", [{"prompt": "Hi", "completion": "[red]\x1b[2JYo"}])
    done = cli("score", models.save(Path("model")), "in.jsonl", "--preview")
    assert "u:Hi</s>a:[red]" in done.out
    assert "ids (19)" in done.out
    assert "pooled token: '</s>', id 2, at index 18" in done.out
    assert "\x1b" not in done.out


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr("proxygap.verbs.score._CHUNK", 50_000)
    peaks = []
    for count in (600, 600, 6000):
        write(tmp_path / "in.jsonl", ({"prompt": f"{i}", "completion": "word " * 100} for i in range(count)))
        tracemalloc.start()
        proxygap.score(lambda p, c: [0] * len(c), tmp_path / "in.jsonl", tmp_path / "out.jsonl", overwrite=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
