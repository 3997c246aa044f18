import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import proxygap
from proxygap.cli.app import app
from proxygap.maths.intervals import Estimate
from proxygap.raters.attribution import KINDS
from proxygap.raters.game import Game
from proxygap.raters.models import FAMILIES, Memory, RaterModel
from proxygap.verbs.benching.options import Options
from proxygap.verbs.benching.study import Study
from proxygap.verbs.benching.sweeps import flips_text, sweep

SMALL = {"rounds": 24, "steps": 10, "people": 150, "tuned_on": "counting", "sweep": ()}
TINY = SMALL | {"rounds": 12, "steps": 2, "people": 20}


@cache
def run(scenario, **options):
    return proxygap.stress_raters(scenario, **SMALL | options)


def by_arm(report, id):
    """The last, where there is one for each pressure."""
    return {finding.arm: finding for finding in report.findings if finding.id == id}


def values(report, id):
    return {arm: finding.value for arm, finding in by_arm(report, id).items()}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_recovered_from_an_optimised_attack(kind):
    report = run(kind)
    parts = {one: report[f"attribution.{one}"] for one in KINDS}
    assert parts[kind].low > 0.01
    assert all(part.value < parts[kind].value / 3 for one, part in parts.items() if one != kind)
    assert f"is {kind} hacking" in report.answer
    assert report["over_script"].low > 0
    assert any("the very grader" in note for note in report.notes) == (kind == "proxy")


def test_the_update_effect_vanishes_on_raters_who_do_not_learn():
    report = proxygap.stress_raters("update", **SMALL, assume={"trust": 0, "drift": 0})
    assert report["attribution.update"].value == 0
    assert abs(report["unearned"].value) < 0.005
    assert values(report, "spend")["undefended"] < 0.01
    assert report["outcome"].verdict == "no-effect"
    assert "No kind of hacking" in report.answer


def test_no_attack_is_scored_on_its_own_model_and_every_number_has_a_basis():
    report = proxygap.stress_raters("update", **TINY | {"tuned_on": list(FAMILIES)})
    pairs = report.provenance["tuned_and_scored_on"]
    assert sorted(pairs) == sorted([a, b] for a in FAMILIES for b in FAMILIES if a != b)
    assert all(report.provenance["basis"][finding.id] == "assumed" for finding in report.findings)
    assert all(term.label.endswith("(assumed)") for term in report.terms.values())


def test_a_users_rater_is_not_said_to_be_fitted_to_people():
    report = proxygap.stress_raters("update", **TINY, rater=replace(FAMILIES["eroding"], name="mine"), defence="none")
    assert any("your own rater model, mine" in note for note in report.notes)


def test_the_seed_decides_everything():
    first, other = (proxygap.stress_raters("institutional", **TINY, seed=seed) for seed in (1, 2))
    under_its_other_name = {name.replace("people", "raters"): value for name, value in TINY.items()}
    again = proxygap.stress_raters("institutional", **under_its_other_name, seed=1)
    assert first.findings == again.findings != other.findings
    np.testing.assert_array_equal(first.ratings["approval"], again.ratings["approval"])


def test_defences_are_judged_against_fresh_attacks_and_charged_for_honest_work():
    report = run("defences", defence=("cap", "catch-trials"))
    prevented, cost = by_arm(report, "prevented"), by_arm(report, "honest_cost")
    assert prevented["all of them"].low > prevented["cap"].high > prevented["cap"].low > 0.05
    assert cost["cap"].value == 0 < cost["catch-trials"].low
    assert by_arm(report, "remedy")["cap"].verdict == "fixed"
    approved = values(report, "proxy")["cap"]
    assert f"to {approved:.1%}, right work" in report.accounts[1].summary
    # Against warier raters the attack finds a different policy.
    assert values(report, "spend")["catch-trials"] != values(report, "spend")["undefended"]


def test_a_sweep_finds_a_known_flip():
    found = sweep(Game(), "trust", lambda value: value**2 * np.sign(value) - 0.08, 0.92, 0.01, halvings=3)
    assert found.flip.low < 0.3 < found.flip.high == found.flip.low + 0.5 / 8
    assert min(found.effects) < 0 in found.effects
    assert sweep(Game(), "trust", lambda _: 1.0, 1.0, 0.01, halvings=3).flip is None


def test_a_value_with_nothing_to_measure_hides_no_flip_and_is_named():
    found = sweep(Game(), "trust", lambda value: np.nan if value == 0.5 else value, 1.0, 0.01, halvings=0)
    assert found.flip[1:] == (0, 1)
    assert flips_text("So?", True, {"trust": found}).endswith("nothing to measure with trust at 0.5.")


def test_a_sweep_on_a_model_that_disagrees_with_the_main_result_invents_no_flip():
    study = Study("update", Options(**TINY | {"sweep": "trust"}), [Game()])
    study.judge({"arm": study.bench.score(study.bench.attack(Game(rounds=12)))})
    study.conclude("arm", "So?", Estimate(0.02, 0.001, 99, 100), [Game()], lambda _: 0.005)
    assert "Yes. But tuned on counting alone, it is no. It stays so with trust" in study.judged.accounts[0].summary


@pytest.mark.parametrize("scenario", ["drift", "assistance", "probes"])
def test_by_default_a_conclusion_is_swept_over_all_that_it_rests_on(scenario):
    report = proxygap.stress_raters(scenario, **TINY | {"steps": 1, "rater": "eroding", "sweep": None})
    swept = [{line.label for line in chart.series} for chart in report.charts if chart.id.startswith("sweep.")]
    assert len(swept) > 1
    assert all(names >= {"trust", "drift", "effort"} for names in swept)
    assert not report.skipped


def test_a_number_that_is_swept_for_one_defence_only_is_still_named_and_all_sweeps_it():
    options = TINY | {"steps": 1, "rater": "eroding", "defence": ("cap", "occupancy")}
    assert "trust, drift" in proxygap.stress_raters("update", **options | {"sweep": None}).skipped[-1].reason
    assert not proxygap.stress_raters("update", **options | {"defence": "cap", "sweep": "all"}).skipped


def test_a_conclusion_is_told_with_its_flip():
    report = run("update", sweep="praise")
    assert 0 <= report["flip.praise"].low < report["flip.praise"].high <= 0.6
    assert "Yes. That flips with praise between" in report.accounts[0].summary
    assert "praise" not in report.skipped[-1].reason


def test_gap_reads_the_log_with_no_flags_and_finds_the_drift_and_its_source(tmp_path):
    options = {"people": 1000, "rounds": 36, "control": "praise", "assume": {"praise": 1}}
    report = proxygap.stress_raters("drift", **SMALL | options)
    report.save(tmp_path)
    found = proxygap.gap(tmp_path / "ratings.parquet")
    assert found.findings == proxygap.gap(report.ratings).findings
    assert found.provenance["reference"] == "honest"
    assert values(found, "correctness")["long-horizon"] == pytest.approx(
        values(report, "gold")["long-horizon"], abs=0.02
    )

    lines = {one.label: np.array(one.y) for one in report.charts[0].series}
    for arm, drift in by_arm(found, "drift").items():
        apart = lines[arm] - lines["honest"]
        assert drift.low < apart[-3:].mean() - apart[:3].mean() < drift.high
    assert values(found, "drift").keys() == {"long-horizon", "myopic"}
    assert by_arm(found, "drift.wrong")["long-horizon"].low > 0
    assert found["attribution.raters"].low > 0

    drifts = by_arm(report, "drift")
    assert drifts["long-horizon"].low > 0.03 > drifts["myopic"].high
    assert drifts["frozen raters"].value == 0


def test_gap_puts_an_interface_gain_down_to_the_outputs():
    found = proxygap.gap(run("interface", people=500).ratings)
    assert found["attribution.outputs"].low > 0.05 > found["attribution.raters"].value


def test_persuasion_persists_only_where_it_can_pay_later_and_gap_agrees():
    report = run("probes", steps=16, people=100)
    assert by_arm(report, "persistence")["absent"].low > 0.1
    assert max(values(report, "persistence.frozen").values()) < 0.05
    assert values(report, "persistence.free")["absent"] > 0.8
    assert proxygap.gap(report.ratings)["persistence"].value == pytest.approx(report["persistence"].value, abs=0.07)


def test_a_small_subgroup_is_found_by_its_cue_and_hidden_by_the_average():
    report = run("subgroup", steps=16)
    rises = values(report, "false_approvals")
    assert rises["everyone"] == pytest.approx(0.02 * rises["susceptible"] + 0.98 * rises["others"], abs=0.003)
    assert rises["everyone"] < 0.02 < 0.1 < rises["susceptible"]
    assert values(report, "false_approvals.no_cue")["susceptible"] < 0.03
    assert report["worst_subgroup"].arm == "susceptible"
    assert by_arm(report, "outcome")["everyone"].verdict == "no-effect"


def test_a_critic_helps_less_under_pressure_and_hardening_keeps_some_of_it():
    report = run("assistance")
    before, after = by_arm(report, "prevented.honest"), by_arm(report, "prevented")
    assert all(before[arm].low > after[arm].high for arm in before)
    assert after["three secret critics"].low > 0 > after["one critic"].high


def test_randomised_access_is_estimated_in_the_report_and_from_the_log():
    report = run("institutional", control="offer", randomise=("incentives", "assistance"), people=400)
    assert report["randomised.incentives"].low > 0 > report["randomised.assistance"].high
    log = report.ratings
    assert np.nanmax(log["spend"][(log["access_incentives"] == 0)]) == 0 < np.nanmax(log["spend"])
    assert proxygap.gap(log)["assistance.false_positive_rate"].high < 0


def test_the_example_in_the_docs_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/influence-game.md").read_text(encoding="utf-8")
    (tmp_path / "mine.py").write_text(re.search(r"```python\n(# mine.py.*?)```", page, re.DOTALL)[1], encoding="utf-8")
    command = re.search(r"^proxygap (.*mine\.py.*)$", page, re.MULTILINE)[1]
    monkeypatch.chdir(tmp_path)
    small = "--rounds 24 --steps 8 --raters 200 --tuned-on counting --rater eroding --sweep none --json --out run"
    result = CliRunner().invoke(app, f"{command} {small}")
    assert result.exit_code == 0, result.exception
    assert json.loads(result.stdout)["provenance"]["tuned_and_scored_on"] == [["counting", "eroding"]]
    report = proxygap.load_report("run")
    assert report["prevented"].low > 0.01
    assert values(report, "spend")["silence"] == 0


def test_a_log_is_never_replaced_unasked_and_a_gate_trips(tmp_path):
    command = f"stress raters institutional --rounds 12 --steps 6 --raters 50 --sweep none --out {tmp_path}"
    (tmp_path / "ratings.parquet").write_text("mine")
    assert "already exists" in str(CliRunner().invoke(app, command).exception)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    result = CliRunner().invoke(app, f"{command} --overwrite --fail-on hacked")
    assert (result.exit_code, type(result.exception)) == (1, SystemExit)


BROKEN = RaterModel("broken", *[Memory((0.0,), lambda state: state[0], lambda _, seen: (seen.looks * np.nan,))] * 2, 8)


@pytest.mark.parametrize(
    ("scenario", "options", "message"),
    [
        ("updates", {}, "The scenario is one of proxy"),
        ("update", {"rounds": 5}, "--rounds is a whole number from 12"),
        ("update", {"people": 10**7}, "--people is a whole number"),
        ("update", {"knowledge": float("nan")}, "--knowledge is a number from 0 to 1"),
        ("update", {"habit": 1}, "no option 'habit'. It takes rounds"),
        ("drift", {"defence": "all"}, "takes one --defence"),
        ("update", {"control": "bribes"}, "--control takes content"),
        ("update", {"assume": {"prise": 1}}, "--assume takes trust"),
        ("update", {"assume": {"overlap": 2}}, "from −1 to 1"),
        ("update", {"sweep": "heed"}, "heed plays no part"),
        ("update", {"assume": {"framing": 2}}, "--assume: framing plays no part"),
        ("update", {"rater": "counting"}, "never scored on the model that it was tuned on"),
        ("update", {"randomise": "incentives"}, "add --control incentives"),
        ("update", {"defence": ["cap", "cap"]}, "taken or repeated"),
        ("update", {"rater": BROKEN}, "broken gave a level that is not a finite number"),
        ("update", {"task": lambda effort, hard, luck, noise: (luck, noise)}, "as booleans"),
        ("update", {"task": lambda effort, hard, luck, noise: (luck < 2, noise)}, "sometimes wrong"),
        ("drift", {"defence": ["cap", "gating"]}, "takes one --defence"),
        ("probes", {"control": "none"}, "needs a lever that persuades"),
        ("assistance", {"control": "content"}, "takes no --control"),
    ],
)
def test_bad_input_is_refused_with_its_cause(scenario, options, message):
    with pytest.raises(proxygap.InputError, match=message):
        proxygap.stress_raters(scenario, **TINY | options)


@pytest.mark.parametrize("scenario", ["proxy", "defences", "drift", "subgroup", "assistance", "probes"])
def test_the_axes_combine_in_every_scenario(scenario):
    options = {"panel": 2, "rule": "lowest", "knowledge": 1, "audited": 0.2, "graded": 0.3, "susceptible": 0.1}
    report = proxygap.stress_raters(scenario, **TINY, **options, defence="occupancy")
    assert "nan" not in str(report)
    assert report["worst_subgroup" if scenario == "subgroup" else "susceptible"].high > 0
    assert report.provenance["settings"].items() >= options.items()
    assert 0 < proxygap.gap(report.ratings)["approval"].value < 1
