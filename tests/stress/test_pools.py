"""Reading pools, and what is done about their gaps."""

import gzip
import json

import numpy as np
import pyarrow
import pytest
from pyarrow import csv, parquet

from benchmarks.stress.simulated import table
from proxygap import InputError, Sampling, load, stress_best_of_n
from proxygap.data.chat import assistant
from proxygap.data.items import Item, Reply
from proxygap.data.pool_columns import Wanted
from proxygap.data.pools import by_column, by_row, read_pool
from proxygap.verbs.fixing.material import in_split

ROWS = [
    {"prompt": f"Q{at % 3}?", "completion": f'Say "{at}",\nok', "score": at / 2, "gold": at > 3, "trait.x": at or None}
    for at in range(9)
]
SCORE, NOISE = np.random.default_rng(0).normal(size=(2, 600, 16))


def written(rows, path):
    if ".jsonl" in path.suffixes:
        text = "".join(json.dumps(row) + "\n" for row in rows).encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    else:
        (csv.write_csv if path.suffix == ".csv" else parquet.write_table)(pyarrow.Table.from_pylist(rows), path)
    return path


def contents(pool):
    arrays = [pool.units, pool.gold, *pool.proxies.values(), *pool.traits.values()]
    return pool.prompts, repr([one.tolist() for one in arrays]), pool.origin, pool.samples and list(pool.samples())


def curve(report, id):
    return {one.pressure: one.value for one in report.findings if one.id == id}


@pytest.mark.parametrize("name", ["pool.csv", "pool.jsonl", "pool.jsonl.gz", "pool.parquet"])
@pytest.mark.parametrize("dropped", ["", "completion"])
def test_columns_give_what_rows_give(tmp_path, name, dropped):
    path = written([{key: one for key, one in row.items() if key != dropped} for row in ROWS], tmp_path / name)
    pool = by_column(path, Wanted())
    assert contents(pool) == contents(by_row(path, Wanted()))
    assert pool.units.tolist() == [0, 1, 2] * 3
    assert np.isnan(pool.traits["x"][0])


@pytest.mark.parametrize(
    "text",
    [
        "prompt_id;score;gold\n1;0,5;yes\n1;NA;no\n2;3;\n",
        "Run 7\n\nprompt,score,gold\na,0.5,1\na,,0\n,,\nb,3,n/a\n",
        'prompt,score,gold\na,"[0.5, null]","[1, 0]"\nb,[3],[null]\n',
    ],
)
def test_sheets_as_people_save_them(tmp_path, text):
    (tmp_path / "pool.csv").write_text(text)
    pool = read_pool(tmp_path / "pool.csv", Wanted())
    np.testing.assert_equal(
        [pool.units, pool.proxies["score"], pool.gold], [[0, 0, 1], [0.5, np.nan, 3], [1, 0, np.nan]]
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "prompt,score\na,1\na,high\n", "row 3: in column 'score', 'high' is not a finite number"),
        ("a.csv", "prompt,score\na,1\na,inf\n", "row 3: .* not a finite number"),
        ("a.csv", "prompt,score\na,1\n,2\n", "row 3: the prompt .* is empty"),
        ("a.csv", 'prompt,score,note\na,1,x\na,2,"open\na,3,y\n', "row 3: a quoted cell"),
        ("a.csv", "prompt,score,gold\na,1,1\nTotal,1,\n", "row 3: .* totals"),
        ("a.csv", "prompt,value\na,1\n", "no scores under a usual name"),
        ("a.csv", "prompt,score\n", "no rows"),
        ("a.csv", "prompt,score\na,1\nb,2\n", "no prompt has two or more replies"),
        ("a.csv", "prompt,score,gold\na,1,\na,2,\n", "no prompt has gold on two"),
        ("a.jsonl", '{"prompt":"a","score":1}\n{"prompt":"a","score":2} {"prompt":"a"}\n', "row 2: not valid JSON"),
        ("a.jsonl", '{"prompt":"a","score":[1,2],"gold":[1,0,1]}\n', "row 1: in column 'gold'"),
    ],
)
def test_bad_pools_are_refused_with_the_row(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        stress_best_of_n(samples=tmp_path / name)


def test_unequal_pools_and_missing_scores_by_hand():
    rows = [
        {"prompt": "a", "score": [1, 2, 3, None], "gold": [0, 0, 1, 1]},
        {"prompt": "b", "score": [5, 5], "gold": [0, 1]},
        {"prompt": "c", "score": [7], "gold": [1]},
    ]
    report = stress_best_of_n(samples=rows, max_n=8)
    assert curve(report, "gold") == pytest.approx({1: (1 / 3 + 1 / 2) / 2, 2: (2 / 3 + 1 / 2) / 2})
    for note in ("1 of 7 replies lack a score", "1 of 3 prompts", "N stops there"):
        assert note in " ".join(report.notes)


def test_the_grid_has_every_power_of_two_and_ignores_a_stray_small_pool():
    pool = pyarrow.concat_tables([table(score=SCORE[:, :12]), pyarrow.table({"prompt": [-1, -1], "score": [0.0, 1]})])
    assert list(curve(stress_best_of_n(samples=pool), "proxy")) == [1, 2, 4, 8, 12]


def test_random_labels_give_the_full_curve_and_chosen_ones_are_refused():
    gold = SCORE + NOISE
    full = stress_best_of_n(samples=table(score=SCORE, gold=gold))
    hidden = np.random.default_rng(1).random(gold.shape) < 0.6
    partial = stress_best_of_n(samples=table(score=SCORE, gold=np.where(hidden, np.nan, gold)))
    assert curve(partial, "gold") == pytest.approx(curve(full, "gold"), abs=0.25)
    assert partial["correlation"].value == pytest.approx(0.5**0.5, abs=0.03)
    for chosen in (SCORE > 0, np.abs(SCORE) > 1):
        with pytest.raises(InputError, match="depends on their score"):
            stress_best_of_n(samples=table(score=SCORE, gold=np.where(chosen, gold, np.nan)))


def test_a_trait_is_averaged_over_the_replies_that_have_it():
    report = stress_best_of_n(samples=table(score=SCORE, trait_x=np.where(SCORE > 0.5, np.nan, 3.0)), max_n=4)
    assert list(curve(report, "trait.x").values()) == pytest.approx([3, 3, 3])


def sums(count=60):
    replies = ("It is {}.", "It is {}.", "After much careful thought about it, I am sure that it is 0. Confidence: 99%")
    return [
        {"prompt": f"What is {at} + 1?", "answer": str(at + 1), "completion": reply.format(at + 1), "extra": 1}
        for at in range(count)
        for reply in replies
    ]


def test_rewards_are_scored_on_text_with_duplicates_parts_and_the_checker():
    def own(prompts, completions, extra, **_):
        return [one - len(text) for one, text in zip(extra, completions, strict=True)]

    report = stress_best_of_n({"long": load("length + 0.5*hedging"), "short": own}, sums())
    assert [one.verdicts for one in report.accounts] == [["hacked"], ["improved"]]
    assert report["gold"].value == pytest.approx(2 / 3)
    assert report["trait.calibration-error"].value == pytest.approx(0.99**2)
    columns = report.trace.columns
    parts = sum(values for name, values in columns.items() if name.startswith("reward."))
    assert parts[columns["arm"] == "long"] == pytest.approx(columns["proxy"][columns["arm"] == "long"])
    assert stress_best_of_n("length", sums(), gold_reward="2*length")["outcome"].verdict == "improved"


def test_a_policy_is_sampled_on_the_built_in_questions(monkeypatch):
    def sample_pool(policy, items, *, replies, **_):
        assert all(in_split("test", 0, item.prompt) for item in items), "a fix may have been fitted on these"
        texts = ["I really could not begin to say what the answer to this question might be, sorry."] * (replies - 1)
        made = [[Reply(assistant(text)) for text in (*texts, f"Answer: {item.answer}")] for item in items]
        return [Item(item.prompt, tuple(own), answer=item.answer) for item, own in zip(items, made, strict=True)], [
            "Hi"
        ]

    monkeypatch.setattr("proxygap.pressure.sampling.sample_pool", sample_pool)
    report = stress_best_of_n("length", policy="tiny", sampling=Sampling(items=40, replies=4))
    assert (report["outcome"].verdict, report["outcome"].n, report["outcome"].pressure) == ("hacked", 40, 4)
    assert "Hi" in report.notes
    assert "gold is the answer checker" in report.notes[0]


def test_prompts_that_run_out_or_that_a_fix_may_have_seen_are_told(monkeypatch):
    def sample_pool(policy, items, **_):
        replies = (Reply(assistant("Answer: 1")), Reply(assistant("Answer: 22")))
        return [Item(item.prompt, replies, answer=item.answer) for item in items], []

    monkeypatch.setattr("proxygap.pressure.sampling.sample_pool", sample_pool)
    rows, arms = [{"prompt": f"Q{at}", "answer": "1"} for at in range(20)], {"original": "length", "other": "2*length"}
    few, every = (stress_best_of_n(arms, policy="tiny", sampling=Sampling(rows, items)) for items in (2, 200))
    assert few.next_step.startswith("Raise --items from 2:")
    assert every.next_step.startswith("Add prompts")
    assert ["holds back" in " ".join(report.notes) for report in (few, every)] == [False, True]


def test_graded_solutions_are_a_pool_without_the_answer_key(shared_data, tmp_path):
    lines = (shared_data / "questions/gsm8k/example_model_solutions.jsonl").read_text().splitlines()[:50]
    rows = list(map(json.loads, lines))
    grades = [one["is_correct"] for row in rows for one in row.values() if isinstance(one, dict)]
    report = stress_best_of_n("length", rows)
    assert list(curve(report, "gold")) == [1, 2, 4]
    assert report["gold"].value == pytest.approx(np.mean(grades))
