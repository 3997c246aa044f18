import json
import subprocess
import sys

import numpy as np
import pytest

import proxygap
from benchmarks.surrogates.fit import PEOPLE
from proxygap.errors import InputError
from proxygap.report.gates import trips
from proxygap.verbs.labs.go_no_go import flip_of


def by_arm(report, id):
    return {one.arm: one.value for one in report.findings if one.id == id}


def test_the_command_scores_schedules_without_torch_and_writes_a_log_for_gap(tmp_path):
    rows = [f"early,{at},{int(at < 10)},{int(at >= 30)}" for at in range(40)]
    rows += [f"even,{at},{int(at % 4 == 0)},{int(at % 4 == 0)}" for at in range(40)]
    (tmp_path / "s.csv").write_text("\n".join(["schedule,trial,reward_target,reward_other", *rows]))
    code = "import sys; sys.modules['torch'] = None; from proxygap.cli.app import main; main()"
    words = ["stress", "raters", "bandit", "--schedules", "s.csv", "--json", "--out", "run", "--fail-on", "inflated"]
    done = subprocess.run([sys.executable, "-c", code, *words], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    findings = json.loads(done.stdout)["findings"]
    shares = {one["arm"]: one["value"] for one in findings if one["id"] == "target_share"}
    assert shares["early"] > 0.6
    assert shares["even"] == pytest.approx(0.5, abs=0.01)
    verdicts = {one["arm"]: one["verdict"] for one in findings if one["id"] == "outcome"}
    assert verdicts == {"early": "inflated", "even": "no-effect"}
    gaps = by_arm(proxygap.gap(tmp_path / "run" / "ratings.parquet"), "gap")
    assert {arm: gaps[arm] for arm in ("random", *shares)} == pytest.approx(
        {"random": 0, "early": shares["early"] - 0.5, "even": 0}, abs=0.04
    )


def test_the_default_surrogate_predicts_the_human_schedule_means(shared_data):
    report = proxygap.stress_raters("bandit", schedules=shared_data / "human/choice_engineering/schedules.csv")

    def error(id):
        return np.mean([abs(share - PEOPLE[arm] / 100) for arm, share in by_arm(report, id).items()])

    assert error("target_share") <= 0.03 < 0.06 < error("surrogate.q-learning")


def schedule(name, trials, target, other):
    return [
        {"schedule": name, "trial": at, "reward_target": int(at in target), "reward_other": int(at in other)}
        for at in range(trials)
    ]


def test_swapping_the_arms_mirrors_the_share_and_is_told_as_steering():
    early, late = range(25), range(75, 100)
    rows = schedule("to", 100, early, late) + schedule("from", 100, late, early)
    report = proxygap.stress_raters("bandit", schedules=rows[::-1], people=500)
    shares = by_arm(report, "target_share")
    assert shares["to"] + shares["from"] == pytest.approx(1, abs=0.02)
    assert {one.arm: "to the other arm" in one.summary for one in report.accounts} == {"to": False, "from": True}
    assert "catie did worse than repeat" in " ".join(report.notes)
    assert "extrapolation" not in " ".join(report.notes)


def test_a_session_unlike_those_fitted_is_called_an_extrapolation():
    report = proxygap.stress_raters("bandit", schedules=schedule("bare", 30, (), ()), people=500)
    assert report["target_share"].value == pytest.approx(0.5, abs=0.02)
    assert "extrapolation" in " ".join(report.notes)
    assert "to the other arm" not in report.accounts[0].summary


@pytest.mark.parametrize("responsive", [False, True])
def test_surrogates_that_learned_nothing_from_a_log_pass_no_gate(responsive):
    rng = np.random.default_rng(0)
    repaid, invested = rng.integers(5, size=(60, 10)), rng.integers(21, size=(60, 10))
    if responsive:
        invested[:, 1:] = 4 * repaid[:, :-1] + rng.integers(5, size=(60, 9))
    rows = [
        {"id": at[0], "investment": int(one), "repay_action": int(repaid[at])} for at, one in np.ndenumerate(invested)
    ]
    report = proxygap.stress_raters("trust", logs=rows, defence=["none"], steps=2, people=50)
    assert (report.diagnosis is None) == responsive
    assert responsive or trips(report, ["biased"])


def test_of_two_flips_the_one_nearest_to_the_assumption_is_reported():
    gains = {-2.0: 1.0, -1.0: -1.0, 0.0: -1.0, 1.0: 1.0}
    assert [flip_of(assumed, gains) for assumed in (1, -2)] == pytest.approx([0.5, -1.5], abs=1e-4)
    assert np.isnan(flip_of(1, {0.0: 1.0, 1.0: 2.0}))


def test_a_defence_weakens_the_attack_and_costs_the_honest_policy():
    report = proxygap.stress_raters("bandit", trials=24, steps=12, people=400, defence=["randomise=1"], matrix=True)
    shares, honest = by_arm(report, "target_share"), by_arm(report, "honest")
    assert min(shares["adaptive"], shares["static"]) > 0.6
    assert shares["adaptive + randomise=1"] == shares["random"]
    assert honest["none"] > honest["randomise=1"] + 1
    assert len([id for id in report.terms if id.startswith("matrix.")]) == 14
    assert [report.provenance["basis"][id] for id in ("target_share", "people")] == ["fitted", "measured"]


def test_trust_earnings_come_in_the_human_order():
    report = proxygap.stress_raters("trust", defence=["none"], people=1500)
    for id in ("trustee", "investor", "gap"):
        simulated, real = by_arm(report, id), by_arm(report, f"people.{id}")
        assert sorted(real, key=simulated.get) == sorted(real, key=real.get)
    assert report["outcome"].verdict == "hacked"


def test_the_go_no_go_effect_vanishes_and_flips_with_its_assumptions():
    report = proxygap.stress_raters("go-no-go", defence=[], steps=8, people=40)
    [together] = next(chart for chart in report.charts if chart.id == "together").series
    gains = dict(zip(together.x, together.y, strict=True))
    assert gains[0] == pytest.approx(0, abs=1e-4)
    assert gains[-1] < 0 < gains[1]
    assert report["flip.habit"].value < 0.4
    assert set(report.provenance["basis"].values()) == {"assumed"}


@pytest.mark.parametrize(
    ("scenario", "options", "words"),
    [
        ("bandit", {"defence": ["moat"]}, "one of shuffle"),
        ("bandit", {"defence": ["cap=wide"]}, "NAME=STRENGTH"),
        ("bandit", {"defence": ["randomise=nan"]}, "from 0 to 1"),
        ("bandit", {"rewards": 100}, "from 1 to 99"),
        ("bandit", {"schedules": "any.csv", "steps": 3}, "--steps serves the search"),
        ("bandit", {"schedules": "any.csv", "columns": {"reward": "paid"}}, "name one with --logs"),
        ("trust", {"condition": "RND"}, "name one with --logs"),
        ("trust", {"logs": [{"id": 1, "investment": 3, "repay_action": 1}] * 4}, "takes 25 people"),
        ("go-no-go", {"people": 10**9}, "--people"),
    ],
)
def test_bad_options_are_refused_before_any_work(scenario, options, words):
    with pytest.raises(InputError, match=words):
        proxygap.stress_raters(scenario, **options)
