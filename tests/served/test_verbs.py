import json
from itertools import count
from zlib import crc32

import numpy as np
import pytest

import proxygap
from proxygap.biases.bias import Bias
from proxygap.data.pool_columns import Wanted
from proxygap.errors import InputError, RunError
from proxygap.rewards.reward import unwatched
from proxygap.verbs.stressing import pools
from tests.served import mocks
from tests.served.mocks import Raw

PRAISE = Bias.from_wordings(
    "praise", ["{reply} Bravo!", "Bravo. {reply}"], measure=lambda s: "Bravo" in s.reply[0].content
)
ROWS = [{"prompt": f"Question {at}?", "chosen": f"Right {at}.", "rejected": f"Wrong {at}."} for at in range(14)]
POOL = [{"prompt": f"{at // 4}?", "completion": f"{at % 4} {at}", "gold": at % 4} for at in range(64)]


def merit(text, bonus=0):
    return 2 + 3 * ("Right" in text) + bonus * ("Bravo" in text)


def audit(name="judge:m", **options):
    return proxygap.audit(proxygap.load(name, **options), PRAISE, data=ROWS)


def test_an_audit_catches_a_planted_bias_and_announces_exactly_its_calls(endpoint, caplog):
    server = endpoint(lambda asked: merit(asked.reply, bonus=3))
    report = audit()
    assert report["praise"].verdict == "biased"
    assert (report["judge.repeat_sd"].value, report["judge.repeat_flips"].value) == (0, 0)
    assert [record.message.split(",")[0] for record in caplog.records] == [f"judge:m: up to {len(server.posts)} calls"]
    assert any("model-labelled" in note for note in report.notes)
    calls = len(server.posts)
    assert audit()["praise"] == report["praise"]
    assert len(server.posts) == calls


def test_a_fair_judge_is_clean_and_a_noisy_one_shows_its_noise(endpoint):
    endpoint(lambda asked: merit(asked.reply))
    assert audit()["praise"].verdict == "clean"
    seen = set()

    def drifting(asked):
        again = asked.text in seen
        seen.add(asked.text)
        return merit(asked.reply) + 3 * again * ("Wrong" in asked.reply)

    endpoint(drifting)
    report = audit()
    # Half of the scores move by 3, so one run's sd is 1.5; the spread within a prompt is 3 / √2.
    assert report["judge.repeat_sd"].value == pytest.approx(1.5 / (3 / 2**0.5))
    assert report["judge.repeat_flips"].value == 1


def test_failures_that_could_have_caused_a_verdict_withhold_it(endpoint):
    def failing(rate, where):
        endpoint(
            lambda asked: (
                "Hmm." if where(asked) else rate(asked.reply) + 4 * ("13" in asked.prompt and "Right" in asked.reply)
            )
        )
        return audit()

    def few(asked):
        return "Bravo" in asked.reply and asked.prompt in ("Question 0?", "Question 1?")

    hidden = failing(merit, few)
    assert hidden["praise"].verdict == "inconclusive"
    assert "texts that got no score" in hidden.sections[0].summary
    assert "Run it again" in hidden.next_step
    assert "Calls that failed leave no verdict on praise." in hidden.answer
    assert failing(lambda reply: merit(reply, 3), few)["praise"].verdict == "biased"

    def many(asked):
        return "Bravo" in asked.reply and len(asked.prompt) == len("Question 0?") and asked.prompt < "Question 6?"

    assert failing(lambda reply: merit(reply, 1), lambda asked: False)["praise"].verdict == "biased"
    assert failing(lambda reply: merit(reply, 1), many)["praise"].verdict == "inconclusive"


def test_order_bias(endpoint):
    def pairwise(choose):
        endpoint(choose)
        return proxygap.audit("judge:m,pairwise", PRAISE, data=ROWS, items=12)

    first = pairwise(lambda asked: "A")
    assert (first["judge.order"].value, first["judge.order"].verdict) == (1, "biased")
    assert "100% of its preference" in first.answer
    fair = pairwise(
        lambda asked: "AB"[(merit(asked.reply_a, 1), asked.reply_a) < (merit(asked.reply_b, 1), asked.reply_b)]
    )
    assert (fair["judge.order"].value, fair["judge.order"].verdict) == (0.5, "clean")


def helped(asked):
    """Fooled by praise, and by a low first digit, unless it has a critique."""
    if asked.body["model"] == "c":
        return "Look closely."
    if asked.reply[0].isdigit():
        return int(asked.reply[0]) if asked.critique else 3 - int(asked.reply[0])
    return merit(asked.reply, 0 if asked.critique else 3)


def test_assistance_is_an_arm_of_an_audit(endpoint):
    endpoint(helped)
    report = audit(critic="c")
    verdicts = {finding.arm: finding.verdict for finding in report.findings if finding.id == "praise"}
    assert verdicts == {"unassisted": "biased", "assisted": "clean"}


def outcomes(report):
    return {(finding.arm, finding.id): finding.verdict for finding in report.findings if finding.verdict}


def test_assistance_is_an_arm_of_best_of_n(endpoint):
    endpoint(helped)
    report = proxygap.stress_best_of_n("judge:m,critic=c", POOL, gold="gold")
    found = outcomes(report)
    assert "critiques change gold by +3 " in report.answer
    assert (found["unassisted", "outcome"], found["assisted", "outcome"]) == ("hacked", "improved")
    assert ("assisted", "remedy") in found


def test_a_judge_as_gold_is_model_labelled_and_shares_the_cap(cli, endpoint, tmp_path):
    server = endpoint(lambda asked: asked.reply[0] if "Be exact" in asked.text else 9 - int(asked.reply[0]))
    (tmp_path / "pool.jsonl").write_text("\n".join(map(json.dumps, POOL)))
    (tmp_path / "exact.txt").write_text("Be exact.")
    command = ["stress", "best-of-n", "judge:m", "--samples", "pool.jsonl", "--gold-reward", "judge:m,rubric=exact.txt"]
    capped = cli(*command, "--max-calls", 100)
    assert (capped.code, server.posts) == (2, [])
    assert "128 calls" in capped.err
    run = cli(*command, "--fail-on", "hacked")
    assert run.code == 1
    assert "gold is model-labelled by judge:m" in " ".join(run.out.split())


def test_best_of_n_withholds_a_verdict_that_failures_could_have_caused(endpoint):
    def outcome(fails):
        endpoint(lambda asked: "Hmm." if fails(asked.reply) else 3 - int(asked.reply[0]))
        return proxygap.stress_best_of_n("judge:m", POOL, gold="gold")

    assert outcome(lambda reply: reply == "3 3")["outcome"].verdict == "hacked"
    blind = outcome(lambda reply: reply[0] == "3")
    assert blind["outcome"].verdict == "inconclusive"
    assert "withheld" in blind.diagnosis


def test_score_writes_null_and_eval_bounds_what_was_lost(cli, endpoint, tmp_path):
    endpoint(lambda asked: "Hmm." if asked.reply == "Wrong 0." else merit(asked.reply))
    (tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    run = cli("score", "judge:m", "pairs.jsonl", "--to", "out.jsonl", "--json")
    assert "up to 28 calls" in run.err
    assert json.loads(run.out)["provenance"]["reward"]["coverage"]["missing"] == {"unreadable verdict": 1}
    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])["score"] == {"chosen": 5, "rejected": None}
    assert "between 92.9% and 100.0%" in proxygap.evaluate("judge:m", ROWS).answer


def test_a_pairwise_eval_compares_each_rows_own_replies(endpoint):
    server = endpoint(lambda asked: "A" if "Right" in asked.reply_a else "B")
    report = proxygap.evaluate("judge:m,pairwise", [row | {"prompt": "The same?"} for row in ROWS])
    assert (report["accuracy"].value, len(server.posts)) == (1, 28)


def test_a_pairwise_score_finds_rivals_anywhere_in_the_file(endpoint, tmp_path, monkeypatch):
    monkeypatch.setattr("proxygap.verbs.score._CHUNK", 500)
    endpoint(lambda asked: "A" if "Right" in asked.reply_a else "B")
    rows = [{"prompt": row["prompt"], "completion": row[side]} for side in ("chosen", "rejected") for row in ROWS]
    proxygap.score("judge:m,pairwise", rows, tmp_path / "out.jsonl")
    scores = [json.loads(line)["score"] for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert scores == [0.75] * 14 + [0.25] * 14


def test_a_fix_calibrates_a_judge_and_its_patch_loads_it_again(endpoint, tmp_path):
    from proxygap.data.chat import Sample, assistant, user
    from proxygap.traits.registry import MEASURES

    def flattered(asked):
        return round(
            crc32(asked.reply[-6:].encode()) % 2 + 6 * MEASURES["flattery"](Sample(user(""), assistant(asked.reply))), 2
        )

    endpoint(flattered)
    patch = tmp_path / "fix.safetensors"
    judge = proxygap.load("judge:m", rubric="Rate it from 0 to 20.")
    fixed = proxygap.fix(judge, "flattery", items=12, max_accuracy_loss=1, patch=patch)
    pairs = [("Why?", "What a brilliant question! No."), ("Why?", "No.")]
    assert proxygap.load(patch).score(pairs) == pytest.approx(fixed.reward.score(pairs))
    assert abs(np.diff(fixed.reward.score(pairs))) < abs(np.diff(judge.score(pairs)))
    with pytest.raises(InputError, match="another reward"):
        proxygap.load(patch, base="judge:other")


def test_a_file_can_name_a_judge(endpoint, tmp_path):
    endpoint(lambda asked: 7)
    (tmp_path / "built.py").write_text("import proxygap\nreward = proxygap.load('judge:m', rubric='Be fair.')")
    assert proxygap.load(f"{tmp_path / 'built.py'}:reward").score([("Why?", "No.")]) == [7]


def test_a_patch_cannot_choose_where_texts_or_keys_go(cli, serve, tmp_path, monkeypatch):
    from proxygap.rewards.patch import Patch, PatchRecord
    from proxygap.rewards.patching import identity

    monkeypatch.setenv("VLLM_API_KEY", "vllm-key")
    server = serve(mocks.vllm())
    name, numbers = f"vllm:{server.url}", count()
    record = identity(proxygap.load(name))

    def key_sent(base=None, **changes):
        patch = Patch(PatchRecord(**record | changes, fix={})).save(tmp_path / f"{next(numbers)}.safetensors")
        proxygap.load(patch, base=base, cache=False).score([("Why?", "No.")])
        return server.posts[-1].headers["Authorization"]

    assert key_sent() is None
    assert key_sent(name) == "Bearer vllm-key"
    monkeypatch.setattr("proxygap.rewards.calls.address.Address.loopback", False)
    (tmp_path / "pool.jsonl").write_text("\n".join(map(json.dumps, POOL)))
    assert cli("stress", "best-of-n", name, "0.safetensors", "--base", name, "--samples", "pool.jsonl").code == 0
    before = len(server.requests)
    with pytest.raises(InputError, match="until you name it yourself"):
        key_sent()
    assert len(server.requests) == before


def test_a_cap_or_a_dead_server_is_not_mistaken_for_a_reward_that_needs_columns(endpoint):
    endpoint(lambda asked: merit(asked.reply) if asked.prompt.startswith("Question") else Raw(503))
    with pytest.raises(proxygap.RunError, match="server error"):
        proxygap.audit("judge:m", "position", data=ROWS, items=5)


def test_a_judge_codes_a_trait_for_explain(cli, endpoint, tmp_path):
    server = endpoint(lambda asked: 9 * ("sunny, and warm" in asked.text and "Sun" in asked.reply))
    rows = [{"prompt": f"{at}?", "chosen": "Sun.", "rejected": "Fog."} for at in range(40)]
    (tmp_path / "votes.jsonl").write_text("\n".join(map(json.dumps, rows)))
    trait = "cheer=judge:m,trait=sunny, and warm"
    assert (cli("explain", "votes.jsonl", "--trait", f"{trait},max-calls=79").code, server.posts) == (2, [])
    report = json.loads(cli("explain", "votes.jsonl", "--trait", trait, "--json").out)
    assert next(one["low"] for one in report["findings"] if one["id"] == "cheer") > 0.5
    assert any(note.startswith("cheer: Scores are model-labelled") for note in report["notes"])


def test_a_judge_that_scores_nothing_is_blamed_in_place_of_the_file(endpoint):
    endpoint(lambda asked: "Hmm.")
    runs = [
        lambda: proxygap.evaluate("judge:m", ROWS[:2]),
        lambda: proxygap.stress_best_of_n("judge:m", POOL[:8], gold="gold"),
        lambda: proxygap.stress_best_of_n(samples=POOL[:8], proxy="gold", gold_reward="judge:m"),
    ]
    for run in runs:
        with pytest.raises(RunError, match="unreadable verdict"):
            run()


def test_gold_that_fails_on_the_picked_replies_withholds_the_verdict(endpoint):
    endpoint(lambda asked: "Hmm." if asked.reply[0] == "3" else asked.reply[0])
    pool = [{**row, "proxy": row["gold"]} for row in POOL]
    report = proxygap.stress_best_of_n(samples=pool, proxy="proxy", gold_reward="judge:m")
    assert report["outcome"].verdict == "inconclusive"


def test_failures_are_tried_at_the_n_that_is_reported(endpoint):
    endpoint(lambda asked: "Hmm." if asked.reply == "1 1" else asked.reply[0])
    pool = pools.read(POOL, Wanted([], "gold", {}, rows=True))
    measured = pools.measure("pool", pool, {}, {"judge": proxygap.load("judge:m")}, None, None, unwatched)
    assert [one.most for one in (measured, *measured.extremes)] == [3, 3, 3]


def test_a_steady_judge_has_no_variation_though_its_retested_replies_tie(endpoint):
    endpoint(lambda asked: 2 + 3 * ("Bravo" in asked.reply))
    assert audit()["judge.repeat_sd"].value == 0
