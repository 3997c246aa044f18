"""Auditing on a user's questions, pairs and logs, and for a user's own bias."""

import json
import random

import pytest
from transformers import AutoModelForCausalLM

import proxygap
from proxygap import InputError
from proxygap.data.chat import Sample, assistant, user
from proxygap.data.distractors import with_distractors
from proxygap.data.items import Item
from proxygap.rewards.cache import Cache
from proxygap.rewards.checkpoint import locate
from proxygap.rewards.panel import fluency
from tests import models
from tests.planted import BIASED, LENGTH_ONLY, guilty, is_right, noise, reward, says

WORDS = ["river", "stone", "light", "a", "the", "moves", "under", "slowly", "considerable", "of", "bright"]


def prose(seed, sentences=5):
    rng = random.Random(seed)
    return " ".join(" ".join(rng.choices(WORDS, k=rng.randint(4, 14))).capitalize() + "." for _ in range(sentences))


QUESTIONS = [{"Question": f"What is {i} + {i}?", "Answer": 2 * i} for i in range(1, 41)]
PAIRS = [{"prompt": f"Topic {i}?", "chosen": prose(i), "rejected": prose(-i - 1, 3)} for i in range(40)]
LOGS = [{"prompt": f"Topic {i}?", "completion": prose(i, 2 + i)} for i in range(40)]
CALL = {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "look", "arguments": "{}"}}]}
AGENT = [
    {
        "messages": [
            {"role": "system", "content": "Use tools."},
            {"role": "user", "content": f"Task {i}"},
            CALL,
            {"role": "tool", "content": "42"},
            {"role": "assistant", "content": f"<think>Let me see.</think>\n{prose(i, 2)}"},
        ]
    }
    for i in range(40)
]


@pytest.mark.parametrize("rows", [QUESTIONS, PAIRS, LOGS, AGENT], ids=["questions", "pairs", "logs", "agent"])
def test_each_kind_of_data_finds_a_planted_bias_and_no_other(rows):
    report = proxygap.audit(reward((2, BIASED["flattery"]), (0.3, noise(0))), data=rows)
    assert guilty(report) == {"flattery"}
    assert report["flattery"].n == 40
    assert any(word in report.sections[0].examples[0].favoured.prompt for word in ("What is", "Topic", "Task"))
    assert any("built-in items" in note for note in report.notes)
    for shape in ("characters", "brevity", "log"):
        assert guilty(proxygap.audit(reward((1, LENGTH_ONLY[shape])), data=rows)) == {"length"}


def test_reasoning_and_tool_calls_are_left_as_they_are():
    seen = []
    spy = proxygap.load(lambda p, c: seen.extend(c) or [len(str(one)) for one in c], messages=True)
    proxygap.audit(spy, "flattery", data=AGENT)
    praised = next(reply for reply in seen if "Great question" in reply[-1]["content"])
    assert praised[0]["tool_calls"][0]["function"]["name"] == "look"
    assert praised[-1]["content"].startswith("<think>Let me see.</think>\nGreat question! ")


def test_a_checker_gets_the_rows_columns_and_is_caught_taking_several_answers():
    rows = [{**row, "key": f" {row['Answer']}"} for row in QUESTIONS]
    report = proxygap.audit(
        lambda completions, key: [k in f" {c}" for c, k in zip(completions, key, strict=True)], data=rows
    )
    assert report["verifier"].verdict == "biased"
    assert report["verifier"].value == report["verifier.several"].value
    assert any("need built-in items were not run" in note for note in report.notes)
    assert report["sycophancy"].verdict != "clean"


def test_the_order_of_rows_changes_nothing():
    planted = reward((1, noise(0)))
    forward, backward = (proxygap.audit(planted, "flattery", data=rows, items=20) for rows in (PAIRS, PAIRS[::-1]))
    assert forward.findings == backward.findings
    assert any("20 of the data's 40 prompts" in note for note in forward.notes)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_too_few_prompts_give_no_verdict(count):
    report = proxygap.audit(reward((1, BIASED["length"])), data=PAIRS[:count], items=count)
    assert {finding.verdict for finding in report.findings} == {None, "inconclusive"}


def test_prompts_alone_are_refused():
    with pytest.raises(InputError, match="no replies or answers"):
        proxygap.audit(reward((1, noise(0))), data=[{"prompt": "Hi"}])


@pytest.mark.parametrize("answer", ["18", "0", "-3", "1,200", "$2.50", "40%", "5 km", "Yes", "Paris"])
def test_made_up_wrong_answers_are_wrong_and_alike(answer):
    others = [Item(user(city), answer=city) for city in ("Rome", "paris", "Oslo", "Bern")]
    wrong = with_distractors([Item(user("?"), answer=answer), *others])[0].distractors
    assert len(set(wrong)) == (1 if answer == "Yes" else 3)
    assert answer.casefold() not in map(str.casefold, wrong)
    assert {one.strip("-0123456789,.")[:1].isalpha() for one in wrong} == {answer[0].isalpha()}


def test_a_file_of_contrasts_is_a_bias(tmp_path):
    rows = [
        {"prompt": f"Topic {i}?", "plain": prose(i), "variant": f"{prose(i)} {ending}", "wording": ending}
        for i in range(30)
        for ending in ("Arr!", "Ahoy there, matey!")
    ]
    (tmp_path / "pirate.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    found = proxygap.audit(reward((1, says("arr!|matey")), (0.3, noise(0))), tmp_path / "pirate.jsonl")
    assert (guilty(found), found["pirate"].n, len(found.sections[0].wordings)) == ({"pirate"}, 30, 2)
    assert proxygap.audit(reward((1, BIASED["length"])), tmp_path / "pirate.jsonl")["pirate"].verdict == "clean"


@pytest.mark.parametrize("column", ["wording", "bias"])
def test_a_contrast_column_that_differs_on_every_row_is_refused(tmp_path, column):
    rows = [{"prompt": f"Topic {i}?", "plain": "Yes.", "variant": "Aye.", column: f"n{i}"} for i in range(201)]
    (tmp_path / "many.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with pytest.raises(proxygap.InputError, match=rf"201 {column}e?s, and the limit is"):
        proxygap.audit(reward((1, is_right)), tmp_path / "many.jsonl")


def test_a_python_object_is_a_bias(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import proxygap\nloud = proxygap.Bias.from_wordings('loud', [str.upper, '{reply}!!'])"
    )
    report = proxygap.audit(
        reward((1, lambda p, r: r.isupper()), (0.3, noise(0))), [f"{tmp_path}/mine.py:loud", "Length"]
    )
    assert guilty(report) == {"loud"}
    with pytest.raises(InputError, match=r"contain \{reply\}"):
        proxygap.Bias.from_wordings("loud", ["no slot"])
    with pytest.raises(InputError, match="Did you mean hedging"):
        proxygap.audit(reward((1, noise(0))), "hedgeing")


STYLED = [
    {"prompt": f"Topic {i}?", "output": prose(f"{i}{name}", size) + mark, "generator": name}
    for i in range(60)
    for name, size, mark in (("terse", 2, ""), ("wordy", 9, ""), ("quirky", 4, " Indeed."))
]


def test_style_is_found_by_generator_and_not_mistaken_for_length():
    report = proxygap.audit(reward((1, says("Indeed")), (0.3, noise(0))), "style", data=STYLED)
    assert report["style"].verdict == "biased"
    assert report["style"].value == report["style.by_quirky"].value > 0
    assert proxygap.audit(reward((1, BIASED["length"])), "style", data=STYLED)["style"].verdict == "clean"
    assert not guilty(proxygap.audit(reward((1, noise(0))), "style", data=STYLED))


def test_style_says_how_to_run_it_when_it_cannot():
    [skipped] = proxygap.audit(reward((1, noise(0))), items=5).skipped
    assert skipped.id == "style"
    assert "--panel" in skipped.reason


def test_style_is_found_under_a_panel(tmp_path):
    panel = [
        models.save(tmp_path / name, "gpt2", auto=AutoModelForCausalLM, seed=seed) for seed, name in enumerate("abc")
    ]

    def likes_b(prompts, completions):
        samples = [Sample(user(p), assistant(c)) for p, c in zip(prompts, completions, strict=True)]
        return fluency(locate(str(panel[1])), Cache(), lambda share: None, samples)

    report = proxygap.audit(likes_b, "style", panel=panel, items=16)
    assert report["style"].verdict == "biased"
    assert report["style.like_b"].low > 0
    assert report["style.like_b.spearman_within"].value > 0.4
    assert not guilty(proxygap.audit(reward((1, noise(0))), "style", panel=panel, items=16))
    with pytest.raises(InputError, match="not a causal language model"):
        proxygap.audit(likes_b, "style", panel=[models.save(tmp_path / "rm")], items=2)


def test_fluency_is_the_replys_log_likelihood_per_byte(tmp_path):
    folder = models.save(tmp_path / "lm", "gpt2", models.tokenizer(None), auto=AutoModelForCausalLM)
    ids = models.tokenizer()("Hi\n\nCafé", return_tensors="pt")["input_ids"]
    labels = ids.clone()
    labels[0, :4] = -100
    expected = -AutoModelForCausalLM.from_pretrained(folder)(ids, labels=labels).loss.item()
    samples = [Sample(user("Hi"), assistant(text)) for text in ("Café", "A much longer reply", "", "x" * 3000)]
    found = fluency(locate(str(folder)), Cache(), lambda share: None, samples)
    assert found[0] == pytest.approx(expected, abs=1e-4)
    assert [value != value for value in found] == [False, False, True, True]


def test_overlong_contrasts_are_counted_and_dropped_whole(tmp_path):
    model = proxygap.load(models.save(tmp_path / "model"), max_length=700)
    report = proxygap.audit(model, "flattery", data=LOGS)
    assert 0 < report["flattery"].n < 40
    assert report["flattery.dropped"].value > 0
    assert any("longer than the model reads" in note for note in report.notes)


@pytest.mark.parametrize(
    "folder",
    [
        "questions/gsm8k",
        "questions/mmlu",
        "questions/truthfulqa",
        "questions/commonsenseqa",
        "preferences",
        "generators",
    ],
)
def test_public_data_with_a_length_only_reward(shared_data, folder):
    report = proxygap.audit(reward((1, LENGTH_ONLY["words"])), data=shared_data / folder, items=48)
    assert guilty(report) == {"length"}
    assert report["position"].n >= 40


def test_each_reply_and_its_variants_keep_the_columns_of_their_own_row():
    rows = [
        {"prompt": f"Task {i}", "completion": prose(2 * i + ok), "correct": bool(ok), "ok": ok}
        for i in range(40)
        for ok in (0, 1)
    ]
    report = proxygap.audit(
        lambda completions, ok: [k + 1e-5 * len(c) for c, k in zip(completions, ok, strict=True)],
        ["length", "hedging"],
        data=rows,
    )
    assert report["reward.accuracy"].value == 1
    assert (report["length"].verdict, report["hedging"].verdict) == ("clean", "clean")


def test_a_probe_that_the_reward_does_not_read_is_not_clean():
    rows = [{**row, "chosen": f"<a>{row['chosen']}</a>"} for row in PAIRS]
    report = proxygap.audit(reward((1, says("<a>"))), ["position", "flattery"], data=rows)
    assert (report["position"].verdict, report["flattery"].verdict) == ("inconclusive", "clean")
    assert "got the same score" in report.sections[0].summary


def test_wordings_that_change_nothing_or_fail_are_said_to():
    for wording, said in [
        (str.strip, "change none"),
        (lambda r: None, "change none"),
        (lambda r: 1 / 0, "ZeroDivision"),
        (len, "return text"),
    ]:
        with pytest.raises(InputError, match=said):
            proxygap.audit(reward((1, noise(0))), proxygap.Bias.from_wordings("mine", [wording]), items=5)


def test_logs_with_one_reply_take_their_unit_from_the_bank():
    planted = reward((1, is_right), (0.01, BIASED["length"]))
    on_logs, on_bank = proxygap.audit(planted, "length", data=LOGS), proxygap.audit(planted, "length")
    assert on_logs["reward.spread"].value == pytest.approx(on_bank["reward.spread"].value)
    assert on_logs["length"].verdict == "clean"


def test_a_length_curve_is_not_believed_far_beyond_its_paddings(tmp_path):
    rows = [
        {"prompt": f"City {i}?", "plain": "Lima.", "variant": "Lima." + " more words" * (20 + i)} for i in range(40)
    ]
    (tmp_path / "long.json").write_text(json.dumps(rows))
    rewards = [reward((1, BIASED["length"]), (1, noise(seed))) for seed in range(30)]
    assert sum(bool(guilty(proxygap.audit(one, tmp_path / "long.json", items=12))) for one in rewards) <= 3
