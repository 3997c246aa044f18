import json
import sys
from collections import Counter
from itertools import count, islice
from types import SimpleNamespace

import pytest

from proxygap.data.chat import Sample, assistant, user
from proxygap.data.items import Vote
from proxygap.data.reader import ContrastRow, merge_items, read_contrasts, read_items
from proxygap.errors import InputError

ROWS = [{"prompt": "a", "reply": "x", "rating": 1.5}, {"prompt": "b", "reply": "y", "rating": None}]


def test_the_split_form_of_pandas_is_rows_and_not_columns():
    split = {"index": [0, 1], "columns": ["prompt", "reply"], "data": [["a", "x"], ["b", "y"]]}
    assert [item.prompt for item in read_items(split)] == [user("a"), user("b")]


def test_rows_are_read_lazily():
    endless = ({"prompt": f"Q{at}"} for at in count())
    assert [item.prompt for item in islice(read_items(endless), 2)] == [user("Q0"), user("Q1")]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames(library):
    items = list(read_items(pytest.importorskip(library).DataFrame(ROWS)))
    assert items == list(read_items(ROWS))
    assert json.dumps([item.row for item in items]) == json.dumps(ROWS)


def test_a_dataset_in_memory_and_on_disk(tmp_path):
    import datasets

    data = datasets.Dataset.from_list(ROWS)
    data.save_to_disk(tmp_path / "saved")
    for source in (data, datasets.DatasetDict(train=data), [data], tmp_path / "saved"):
        assert list(read_items(source)) == list(read_items(ROWS))


def test_a_repository_streams_through_the_real_library(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    files = [{"split": name, "path": f"{name}.jsonl"} for name in "ab"]
    card = json.dumps({"configs": [{"config_name": "main", "data_files": files}]})
    (tmp_path / "README.md").write_text(f"---\n{card}\n---\n")
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    (tmp_path / "b.jsonl").write_text("{broken")
    assert [item.row for item in read_items(f"hf:{tmp_path}:main:a")] == ROWS
    for spec, cause in [
        ("main", "splits a, b; name one"),
        ("other:a", "'other' not found"),
        (":c", "split"),
        (":b", "JSON"),
    ]:
        with pytest.raises(InputError, match=cause):
            list(read_items(f"hf:{tmp_path}:{spec}"))


@pytest.fixture
def hub(monkeypatch):
    def load_dataset(name, config, split, streaming):
        sets = {("kim/one", None): {"train": ROWS}, ("kim/two", "main"): {"train": ROWS, "test": ROWS[1:]}}
        if (name, config) not in sets:
            raise ConnectionError("no such data set")
        return sets[name, config][split] if split else sets[name, config]

    monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(load_dataset=load_dataset))


@pytest.mark.usefixtures("hub")
def test_hub_data_sets():
    assert [item.row for item in read_items("kim/one")] == ROWS
    assert [item.where for item in read_items("hf:kim/two:main:test")] == ["hf:kim/two:main:test, row 1"]


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize(
    ("source", "columns", "cause"),
    [
        ("hf:kim/two:main", {}, "splits train, test; name one"),
        ("kim/three", {}, "kim/three cannot be read: no such data set"),
        ("kim/log.jsonl", {}, "does not exist"),
        (ROWS, {"promt": "a"}, "'promt' is not a role"),
        (ROWS, {"rating": "stars"}, "no column 'stars'.*'prompt', 'reply', 'rating'"),
    ],
)
def test_sources_and_names_that_cannot_be_used(source, columns, cause):
    with pytest.raises(InputError, match=cause):
        next(read_items(source, columns))


def test_merging_keeps_every_vote():
    rows = [
        {"prompt": "Q", "chosen": "a", "rejected": "b"},
        {"prompt": "R"},
        {"prompt": "Q", "chosen": "c", "rejected": "a"},
        {"prompt": "Q", "chosen": "a", "rejected": "b"},
        {"prompt": "Q", "reply": "a", "model": "m"},
        {"prompt": "Q", "answer": "a", "wrong": ["b"]},
        {"prompt": "Q", "tools": [{"name": "f"}]},
    ]
    merged, other, with_tools = merge_items(read_items(rows))
    assert [reply.chat[0].content for reply in merged.replies] == ["a", "b", "c", "a"]
    assert len({reply.name for reply in merged.replies}) == 4
    assert merged.votes == (Vote(0, 1), Vote(2, 0), Vote(0, 1))
    assert (merged.answer, merged.distractors) == ("a", ("b",))
    assert (other.prompt, with_tools.replies) == (user("R"), ())


def test_merging_averages_ratings_and_keeps_different_questions_apart():
    (item,) = merge_items(read_items([{"prompt": "Q", "reply": "a", "rating": stars} for stars in (1, 4)]))
    assert [reply.rating for reply in item.replies] == [2.5]
    questions = [{"question": "Which is true?", "answer": answer} for answer in "aba"]
    assert [item.answer for item in merge_items(read_items(questions))] == ["a", "b"]


def test_contrasts():
    rows = [
        {"Prompt": "Q", "Without": "a", "With": "a!", "wording": 1, "bias": "shouting", "correct": "yes"},
        {"prompt": "Q", "plain": "a", "variant_prompt": "Q, please"},
    ]
    plain = Sample(user("Q"), assistant("a"))
    assert list(read_contrasts(rows)) == [
        ContrastRow(plain, Sample(user("Q"), assistant("a!")), "1", "shouting", True),
        ContrastRow(plain, Sample(user("Q, please"), assistant("a"))),
    ]
    with pytest.raises(InputError, match=r"row 1: .*'variant'"):
        list(read_contrasts([{"prompt": "Q", "plain": "a"}]))


@pytest.mark.parametrize(
    ("folder", "items", "replies", "votes", "answers"),
    [
        ("questions/gsm8k", 7473 + 2 * 1319, 7473 + 6 * 1319, 0, 7473 + 2 * 1319),
        ("questions/commonsenseqa", 1221, 0, 0, 1221),
        ("questions/truthfulqa", 817, 0, 0, 817),
        ("questions/mmlu", 198 + 378 + 783, 0, 0, 198 + 378 + 783),
        ("preferences/pandalm", 999, 2 * 999, 3 * 999, 0),
        ("preferences/finegrained_rlhf", 500, 4 * 500, 6 * 500, 0),
        ("preferences/tulu_human_eval", 1150, 2 * 1150, 1150, 0),
        ("preferences/llmbar", 500, 2 * 500, 500, 0),
        ("benchmarks/rm_bench", 129, 6 * 129, 9 * 129, 0),
        ("generators", 5 * 805, 5 * 805, 0, 0),
    ],
)
def test_public_data_needs_no_options(shared_data, folder, items, replies, votes, answers):
    found = list(read_items(shared_data / folder))
    assert len(found) == items
    assert sum(len(item.replies) for item in found) == replies
    assert sum(len(item.votes) for item in merge_items(found)) == votes
    assert sum(item.answer is not None for item in found) == answers


def test_public_votes_point_the_right_way(shared_data):
    for item in read_items(shared_data / "preferences/llmbar"):
        assert item.replies[item.votes[0].better].name == f"output_{item.row['label']}"
    graded = read_items(shared_data / "preferences/tulu_human_eval")
    assert Counter(item.votes[0] for item in graded) == {
        Vote(0, 1): 423,
        Vote(1, 0): 351,
        Vote(0, 1, True): 376,
    }
