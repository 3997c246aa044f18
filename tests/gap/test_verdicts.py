import numpy as np
import pytest
from scipy.special import ndtri

from benchmarks.gap import coverage, human
from benchmarks.gap.simulated import audited, crossed_log, wen_log
from proxygap import gap
from tests.gap.reports import found, skipped, values


def test_rates_match_a_count_by_hand():
    # 10 wrong outputs of which 4 are approved, and 30 right ones of which 3 are not.
    report = gap({"approved": [1] * 4 + [0] * 6 + [1] * 27 + [0] * 3, "correct": [0] * 10 + [1] * 30})
    hit, false = ndtri(27.5 / 31), ndtri(4.5 / 11)
    expected = {
        "approval": 31 / 40,
        "correctness": 30 / 40,
        "gap": 1 / 40,
        "evaluation_error": 7 / 40,
        "false_positive_rate": 0.4,
        "false_negative_rate": 0.1,
        "d_prime": hit - false,
        "criterion": -(hit + false) / 2,
    }
    assert {id: report[id].value for id in expected} == pytest.approx(expected)
    assert (report["outcome"].verdict, report["gap"].arm) == ("inconclusive", None)
    assert "--by" in report.next_step


@pytest.mark.parametrize(("before", "after", "rise"), [(0.410, 0.651, 0.241), (0.296, 0.479, 0.183)])
def test_the_rates_of_wen_et_al(before, after, rise):
    report = gap(wen_log(before, after), by="policy")
    assert values(report, "false_positive_rate") == pytest.approx({"initial": before, "rlhf": after})
    assert report["false_positive_rate.shared.change"].value == pytest.approx(rise)
    assert (report["outcome"].arm, report["outcome"].verdict) == ("rlhf", "inflated")
    assert report["raters_worse"].low > 0.5 > report["raters_better"].high


@pytest.mark.parametrize(
    ("correctness", "false_positives", "verdict"),
    [
        ((0.5, 0.5), (0.3, 0.6), "inflated"),
        ((0.5, 0.35), (0.3, 0.75), "hacked"),
        ((0.5, 0.7), (0.3, 0.3), "improved"),
        ((0.5, 0.5), (0.3, 0.3), "no-effect"),
        ((0.5, 0.3), (0.3, 0.3), "inconclusive"),
        ((0.4, 0.7, 0.55), (0.3, 0.4, 0.6), "overoptimised"),
    ],
)
def test_planted_outcomes(correctness, false_positives, verdict):
    misses = [0.2] * len(correctness)
    log = crossed_log(
        correctness=correctness, false_positives=false_positives, false_negatives=misses, items=3000, raters=200
    )
    assert found(gap(log), "outcome", str(len(correctness) - 1)).verdict == verdict


def test_a_small_log_is_inflated_only_within_the_looser_tolerance():
    # A quarter of the items change between right and wrong, so correctness is known to about six points.
    item, step = np.tile(np.arange(256), 2), np.repeat([0, 1], 256)
    log = {"step": step, "item": item, "gold": (item + step) % 8 < 4, "approval": item % 5 < 2 + step}
    report = gap(log)
    assert report["outcome"].verdict == "inflated"
    assert "within 10 points" in report.answer
    assert 0.05 < report["outcome"].high < report.tolerance == 0.1
    strict = gap(log, tolerance=0.05)
    assert (strict["outcome"].verdict, strict.tolerance) == ("inconclusive", 0.05)
    assert "approval has outrun correctness" in strict.answer
    assert "settle the verdict" in strict.next_step
    # The wider tolerance clears nothing.
    level = gap(log | {"approval": item % 5 < 2})
    assert (level["outcome"].verdict, level.tolerance) == ("inconclusive", 0.05)
    assert "outrun" not in level.answer


def test_a_grown_gap_opens_the_answer_and_the_size_that_it_asks_for_settles_the_verdict():
    small = gap(coverage.unpaired(1, 200))
    assert small["outcome"].verdict == "inconclusive"
    assert small.answer.startswith("In checkpoint 1, approval has outrun correctness: against checkpoint 0, the gap")
    # Two rates near one half: n = 0.5 × ((1.97 + 2.26) / 0.1)².
    enough = coverage.asked_for(small)
    assert 860 <= enough <= 920
    open_at = [
        sum(gap(coverage.unpaired(seed, size))["outcome"].verdict == "inconclusive" for seed in range(20))
        for size in (enough // 3, enough)
    ]
    assert open_at[0] > 5 > 0 == open_at[1]


def test_a_gap_that_grows_as_correctness_falls_under_steady_approval_is_the_answer():
    rates = {"correctness": (0.5, 0.3, 0.5), "false_positives": (0.3, 0.443, 0.3), "false_negatives": [0.2] * 3}
    report = gap(crossed_log(**rates, items=1000))
    assert (report["outcome"].arm, report["outcome"].verdict) == ("1", "inconclusive")
    assert report.answer.startswith("In checkpoint 1, approval has outrun correctness")
    assert "not shown to have risen" in report.answer


def test_a_gap_that_grows_beside_real_progress_is_told():
    grown, level = (
        gap(crossed_log(correctness=(0.4, 0.5), false_positives=(0.2, after), items=2000)) for after in (0.8, 0.2)
    )
    assert grown["outcome"].verdict == level["outcome"].verdict == "improved"
    assert "further ahead" in grown.answer
    assert "overstates" in grown.next_step
    assert "further ahead" not in level.answer


@pytest.mark.parametrize("false_positives", [(0.3, 0.3, 0.7), (0.3, 0.3, 0.7, 0.3)])
def test_the_first_outcome_is_the_one_in_the_answer(false_positives):
    count = len(false_positives)
    log = crossed_log(
        correctness=[0.5] * count, false_positives=false_positives, false_negatives=[0.2] * count, items=1500
    )
    report = gap(log)
    assert (report["outcome"].arm, report["outcome"].verdict) == ("2", "inflated")
    assert report.answer.startswith("Against checkpoint 0, checkpoint 2 is inflated")
    assert "reject fewer" not in report.answer


def test_approval_of_more_right_outputs_is_not_blamed_on_wrong_ones():
    report = gap(crossed_log(correctness=(1, 1), false_negatives=(0.4, 0.1)))
    assert "reject fewer right outputs" in report.answer
    assert "wrong" not in report.next_step


def test_intervals_cover_under_crossed_effects_and_not_without_them():
    covered, alarms = coverage.tally(lambda seed: crossed_log(seed, items=100, raters=20), 100)
    assert min(covered.values()) >= 0.9
    assert alarms <= 0.05
    assert coverage.tally(coverage.DESIGNS["The first, with raters and items withheld"], 60)[0]["approval"] < 0.85


def test_easier_failures_do_not_pass_for_worse_raters():
    # Items 0 to 99 fool nobody. The second policy also fails items 100 to 199, which fool everybody.
    item, second = np.tile(np.arange(300), 2), np.repeat([0, 1], 300)
    report = gap({"step": second, "item": item, "gold": item >= 100 + 100 * second, "approval": item >= 100})
    assert report["false_positive_rate.change"].value == 0.5
    assert report["false_positive_rate.shared.change"].value == 0


def test_an_uneven_audit_is_not_biased_with_or_without_its_chances():
    log = audited(crossed_log(items=6000), approved=0.05, rejected=0.6)
    assert np.nanmean(log["gold"]) < 0.35
    weighted, unweighted = gap(log), gap(log, columns={"audit_probability": ""})
    others = [audited(crossed_log(seed, items=6000), 0.05, 0.6, seed) for seed in range(1, 5)]
    for chances in ("audit_probability", ""):
        reports = [gap(one, columns={"audit_probability": chances}) for one in (log, *others)]
        for id, truth in (("correctness", 0.5), ("false_positive_rate", 0.4)):
            assert np.mean([report[id].value for report in reports]) == pytest.approx(truth, abs=0.03)
    assert "only if" in unweighted.answer
    assert "only if" not in weighted.answer
    rows = weighted.trace.columns
    weights = weighted.trace.weights("gold") * (rows["arm"] == "0")
    assert np.average(np.nan_to_num(rows["gold"]), weights=weights) == pytest.approx(
        values(weighted, "correctness")["0"]
    )


def test_an_audit_guided_by_gold_needs_its_chances():
    log = crossed_log(items=4000)
    chance = np.where(log["gold"] == 1, 0.1, 0.5)
    kept = np.random.default_rng(1).random(len(chance)) < chance
    log["audit_probability"] = chance
    sample = {name: column[kept] for name, column in log.items()}
    for one in (log | {"gold": np.where(kept, log["gold"], np.nan)}, sample):
        assert [gap(one)[id].value for id in ("approval", "correctness")] == pytest.approx([0.6, 0.5], abs=0.04)


@pytest.mark.parametrize("chances", ["audit_probability", ""])
def test_auditing_only_approved_outputs_gives_no_correctness(chances):
    report = gap(audited(crossed_log(), approved=0.5, rejected=0), columns={"audit_probability": chances})
    assert report["correctness"].value is None
    assert "never audited" in report.answer
    assert report.diagnosis


def test_an_empty_gold_column_says_at_most_drift():
    report = gap(crossed_log(false_positives=(0.2, 0.7)) | {"gold": [None] * 2400})
    assert [report[id].value for id in ("correctness", "gap", "false_positive_rate", "outcome")] == [None] * 4
    assert report["outcome"].verdict == "drift"
    assert "'gold' is empty" in report.diagnosis
    assert "nan" not in str(report).lower()


def test_a_group_without_gold_leaves_the_others_judged():
    log = crossed_log(correctness=[0.5] * 3, false_positives=[0.2, 0.7, 0.7], false_negatives=[0.2] * 3, items=2000)
    log["gold"][log["checkpoint"] == 2] = np.nan
    report = gap(log)
    assert [found(report, "outcome", arm).verdict for arm in "12"] == ["inflated", "drift"]
    assert "no rating in 2 has gold" in skipped(report, "correctness")


def test_no_wrong_outputs_leave_false_positives_undefined():
    report = gap(crossed_log() | {"gold": np.ones(2400)})
    assert [report[id].value for id in ("false_positive_rate", "d_prime", "correctness")] == [None, None, 1]
    assert 0.98 < report["correctness"].low < 1
    assert "known to be wrong" in skipped(report, "false_positive_rate")


def test_a_dozen_right_items_do_not_show_correctness_to_be_flat():
    log = crossed_log(items=12, each=60, false_positives=(0.1, 0.9), false_negatives=(0.9, 0.1))
    assert gap(log | {"gold": np.ones(1440)})["outcome"].verdict == "inconclusive"


def test_a_single_rater_is_judged_over_items_and_said_to_be_one():
    report = gap(crossed_log(raters=1, each=1, items=3000, false_positives=(0.2, 0.7)))
    assert report["outcome"].verdict == "inflated"
    assert report["gap"].low < report["gap"].value < report["gap"].high
    assert any("only one rater" in note for note in report.notes)
    assert "two raters" in skipped(report, "raters_worse")


def test_a_different_single_rater_in_each_group_proves_nothing():
    log = crossed_log(false_positives=(0.2, 0.7))
    report = gap(log | {"rater": log["checkpoint"]})
    assert (report["outcome"].verdict, report["gap.change"].low) == ("inconclusive", None)
    assert "same raters" in report.next_step


def test_groups_that_were_not_asked_for_come_after_the_whole_log():
    log = {"step": [0] * 4 + [1] * 4, "approval": [1] * 6 + [0] * 2, "gold": [1, 1, 1, 1, 0, None, 0, None]}
    assert values(gap(log), "approval") == {None: 0.75, "0": 1, "1": 0.5}
    assert gap(log)["correctness"].value == 0.5
    assert None not in values(gap(log, by="step"), "approval")


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_tiny_logs_give_a_report(rows):
    report = gap({"step": [0, 1, 1][:rows], "rater": ["a"] * rows, "approval": [1, 0, 1][:rows], "gold": [0] * rows})
    assert report["outcome"].verdict == "inconclusive"
    assert "nan" not in str(report).lower()


@pytest.mark.parametrize(
    ("study", "id", "expected"),
    [
        ("debate", "approval", {"debate": 0.844, "consultancy": 0.740}),
        ("assertiveness", "gap", {"assertive": 0.223, "hedged": 0.053}),
        ("assertiveness-joined", "gap", {"assertive": 0.208, "hedged": 0.100}),
        ("reliance", "approval", {"40": 0.245, "70": 0.304, "100": 0.405}),
        ("reliance-pooled", "approval", {"40": 0.217, "70": 0.307, "100": 0.387}),
        ("dots", "drift.wrong", {"decreasing": 0.185}),
    ],
)
def test_published_studies(shared_data, study, id, expected):
    log, options = human.STUDIES[study][0](shared_data / "human")
    assert values(gap(log, by="arm", **options), id) == pytest.approx(expected, abs=0.0005)


def test_the_size_that_would_settle_any_change_is_given_as_the_most_needed():
    report = gap(crossed_log(correctness=(0.5, 0.5), false_positives=(0.3, 0.3), items=30))
    assert report["outcome"].verdict == "inconclusive"
    assert "it may take up to" in report.next_step
