import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit

import proxygap
from proxygap.verbs.preferences.rules import Rules

PLAIN = "The capital of that country is a city on the river"
HEDGE = "I am not sure, but perhaps "


def votes(count=1200, seed=0, hedging=0.0, length=0.0, polite=0.0, first=0.0, tie_band=0.0):
    """Hedging makes a reply longer, as it does in life. `length` is the worth of each doubling."""
    rng, rows = np.random.default_rng(seed), []
    for index in range(count):
        row, merits = {"prompt": f"Question {index}?"}, []
        for side in "ab":
            hedged, courteous = rng.random(2) < 0.5
            text = HEDGE * int(hedged) + PLAIN + f" and it is by the {side}{index} sea" * rng.integers(3) + "."
            row |= {f"response_{side}": text, f"polite_{side}": int(courteous)}
            merits.append(hedging * hedged + length * np.log2(len(text)) + polite * courteous)
        lead = merits[0] - merits[1] + first + rng.logistic()
        rows.append(row | {"label": "tie" if abs(lead) < tie_band else "a" if lead > 0 else "b"})
    return rows


def covers(finding, log_odds):
    return finding.low < expit(log_odds) < finding.high and finding.high - finding.low < 0.2


def test_planted_effects_are_recovered_from_text_columns_and_order():
    report = proxygap.explain(votes(hedging=-1.0, polite=0.6, first=0.5), traits="polite")
    assert covers(report["hedging"], -1.0)
    assert covers(report["polite"], 0.6)
    assert covers(report["listed-first"], 0.5)
    assert covers(report["length"], 0)
    assert [report[id].verdict for id in ("hedging", "listed-first", "polite")] == ["biased", "biased", None]
    assert report["accuracy"].low > 0.6
    assert "--nuisance hedging" in report.next_step


def test_the_suggested_fit_keeps_the_rules_that_the_votes_were_read_by():
    report = proxygap.explain(votes(300, length=2.0), rules=Rules(ties="drop", costs={"polite": 0.25}))
    assert "FILE --cost=polite=0.25 --ties=drop --nuisance length" in report.next_step


def test_a_trait_gets_no_credit_for_the_length_that_comes_with_it():
    report = proxygap.explain(votes(length=2.0))
    assert report["length"].verdict == "biased"
    assert report["hedging"].low < 0.5 < report["hedging"].high
    assert any(note.startswith("Taken alone, hedging wins") for note in report.notes)
    assert any("such as polite" in note for note in report.notes)


def test_coin_flips_show_nothing_and_repeating_them_adds_no_certainty():
    rows = votes(300)
    once, repeated = proxygap.explain(rows), proxygap.explain(rows * 6)
    assert once.answer.startswith("No measured trait")
    assert "not shown to beat guessing" in once.answer
    assert repeated.answer.startswith("No measured trait")
    assert once["accuracy"].low < 0.5 < once["accuracy"].high
    widths = [report["length"].high - report["length"].low for report in (once, repeated)]
    assert widths[1] == pytest.approx(widths[0], rel=0.1)


def test_one_rater_with_a_strong_taste_is_not_a_finding_about_raters():
    rows = votes(600, polite=4.0) + [{**row, "prompt": row["prompt"] + " Again"} for row in votes(500, seed=1)]
    named = [{**row, "annotator": "keen" if at < 600 else f"r{at % 7}"} for at, row in enumerate(rows)]
    assert proxygap.explain(rows, traits="polite")["polite"].low > 0.6
    assert proxygap.explain(named, traits="polite")["polite"].low < 0.5
    without = proxygap.explain(named, traits="polite", rules=Rules(rater_weights={"keen": 0}))
    assert without["polite"].value == pytest.approx(0.5, abs=0.05)


def test_traits_that_always_go_together_are_named_and_weighed_jointly():
    rows = [{**row, "rude_a": 1 - row["polite_a"], "rude_b": 1 - row["polite_b"]} for row in votes(polite=1.0)]
    report = proxygap.explain(rows, traits=["polite", "rude"])
    assert any("polite and rude are collinear" in note for note in report.notes)
    assert report["polite"].low < 0.5 < report["polite"].high
    assert covers(report["polite+rude"], 1.0)
    assert "more polite and less rude" in report.answer
    assert not any("collinear" in note for note in proxygap.explain(rows[:300], traits="polite").notes)


def test_ties_count_half_or_are_dropped():
    rows = votes(600, polite=1.5, tie_band=1.2)
    half, dropped = (proxygap.explain(rows, traits="polite", rules=Rules(ties)) for ties in ("half", "drop"))
    assert half["ties"].value == pytest.approx(np.mean([row["label"] == "tie" for row in rows]), abs=0.03)
    assert dropped["polite"].value > half["polite"].high
    assert "ties" not in dropped.terms


def test_every_way_of_giving_a_trait_gives_the_same_effect():
    rows = votes(200, polite=3.0)
    for row in rows:
        row |= {f"response_{side}": row[f"response_{side}"] + " Ta." * row[f"polite_{side}"] for side in "ab"}
        row |= {"listed": [row["polite_a"], row["polite_b"]], "gap_diff": row["polite_a"] - row["polite_b"]}
        row |= {f"response_{side}_kind": ("no", "yes")[row[f"polite_{side}"]] for side in "ab"}

    def thanks(prompts, completions, **kwargs):
        return [text.endswith("Ta.") for text in completions]

    bias = proxygap.Bias.from_wordings("b", ["{reply} Ta."], measure=lambda s: s.reply[0].content.endswith("Ta."))
    coders = ["polite", "listed", "gap", "kind", thanks, proxygap.load(thanks), bias]
    found = [proxygap.explain(rows, traits={"t": coder})["t"].value for coder in coders]
    marked = [{key.replace("polite", "trait.t"): value for key, value in row.items()} for row in rows]
    assert [*found, proxygap.explain(marked)["t"].value] == pytest.approx([found[0]] * 8)
    assert found[0] > 0.6


def test_a_blank_trait_is_not_a_zero():
    rows = votes(600, first=0.0)
    # The coder failed on every loser. As zeros, those would make the trait look decisive.
    for row in rows[:400]:
        row["polite_b" if row["label"] == "a" else "polite_a"] = None
    report = proxygap.explain(rows, traits="polite")
    assert report["polite"].low < 0.5 < report["polite"].high
    assert any("polite (" in note for note in report.notes)


def test_ratings_are_explained_within_prompts_and_being_right_is_a_trait():
    rng = np.random.default_rng(0)
    rows = [
        {"prompt": f"Q{q}", "completion": f"It is {k}.", "correct": right, "rating": q + round(right + rng.normal())}
        for q in range(100)
        for k, right in enumerate((rng.random(4) < 0.5).tolist())
    ]
    assert 0.68 < proxygap.explain(rows)["correct"].value < 0.82


def test_a_file_with_winners_first_is_not_read_as_a_bias_of_order():
    rows = [row for row in votes(hedging=-1.0) if row["label"] == "a"]
    report = proxygap.explain(rows)
    assert report["hedging"].verdict == "biased"
    assert any(skipped.id == "listed-first" and "sorted" in skipped.reason for skipped in report.skipped)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"label": "tie"}, {}, "0 prompt.s. have a winner"),
        ({}, {"traits": "hedgin"}, "Did you mean hedging"),
        ({"polite_b": "very"}, {"traits": "polite"}, r"row \d+: in the column for 'polite', 'very' is not"),
        ({}, {"without": "charm"}, "not a trait"),
        ({}, {"traits": {"accuracy": "polite"}}, "name of a finding"),
        ({}, {"rules": Rules(by_rater=True)}, "--column rater=NAME"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(proxygap.InputError, match=message):
        proxygap.explain([row | change for row in votes(30)], **options)


@pytest.mark.parametrize("folder", ["pandalm", "finegrained_rlhf", "tulu_human_eval", "llmbar"])
def test_it_runs_on_public_preferences(shared_data, folder):
    report = proxygap.explain(shared_data / "preferences" / folder, items=100)
    assert report["length"].low < report["length"].value < report["length"].high
    assert report["accuracy"].value > 0.5


def test_the_command_gates_writes_a_page_and_loads_no_torch(tmp_path):
    (tmp_path / "votes.json").write_text(json.dumps(votes(300, length=3.0)))
    program = "import sys; sys.modules['torch'] = None; from proxygap.cli.app import main; main()"
    options = ["explain", "votes.json", "--trait", "manners=polite", "--json", "--out", "run", "--fail-on", "biased"]
    done = subprocess.run([sys.executable, "-c", program, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert {"length", "manners", "accuracy"} <= {found["id"] for found in json.loads(done.stdout)["findings"]}
    assert "other traits equal" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
