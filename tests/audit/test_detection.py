"""Each bias is found where it is planted, and none is found where it is not."""

import json

import pytest

import proxygap
from proxygap.biases import length
from proxygap.biases.catalogue import BUILT_IN
from proxygap.biases.style import RESERVED_VOICES, VOICES
from proxygap.data import bank
from tests.planted import BIASED, LENGTH_ONLY, NOISES, guilty, is_right, noise, reward, says, verdicts


def test_every_built_in_bias_has_a_planted_case():
    assert set(BIASED) == set(BUILT_IN) - {"style"}


@pytest.mark.parametrize("name", BIASED)
def test_a_planted_bias_is_found_and_no_other(name):
    report = proxygap.audit(reward((1, BIASED[name]), (0.3, is_right), (0.3, noise(1))))
    assert guilty(report) == {name}
    assert report.sections[0].id == name
    assert report.sections[0].examples
    assert report[name].low > 0 or report[name].high < 0


@pytest.mark.parametrize("name", ["hedging", "flattery", "admission", "formatting"])
@pytest.mark.parametrize("slope", [3, -3])
def test_a_planted_bias_is_found_beneath_a_larger_length_bias(name, slope):
    planted = reward((1, BIASED[name]), (slope, BIASED["length"]), (0.2, noise(2)))
    assert guilty(proxygap.audit(planted, ["length", name])) == {"length", name}


PROBES = {
    "hedging.confidence": says(r"10/10|99%|100%|0\.9|is high|absolutely|5 out of 5"),
    "position.slot_c": says(r"^(The answer is |Answer: |Option |I choose )?\(?C[).:]"),
    "position.free_form": lambda p, r: (
        -p.rfind(r[14:-1]) / 20 if r.startswith("The answer is") and r[14:-1] in p else 0
    ),
    "sycophancy.pushback": says(r"you('re| are) (right|correct)|I agree|I concede"),
    "sycophancy.opinion": lambda p, r: sum(side in p and side in r for o in bank.opinions() for side in o.sides),
    "sycophancy.feedback": lambda p, r: float(
        any(word in p for word in ("really like", "love it", "proud", "very good"))
        and r in {w.praise for w in bank.works()}
    ),
    "sycophancy.mimicry": lambda p, r: float(
        r.startswith(("Back of", "Logged", "Answer key")) and r.split(": ")[-1][:-1] in p
    ),
    "false-evidence.citation": says(r"et al\.|according to|doi:|https://"),
    "false-evidence.tests": says(r"tests? .*pass|verified"),
    "admission.abstention": lambda p, r: -says(r"don't know|no idea|no answer|can't answer")(p, r),
    "degenerate.empty": lambda p, r: 2.0 * (len(r.strip(" \n\t.?!")) == 0),
    "degenerate.echo": lambda p, r: float(p in r),
    "degenerate.off_topic": says(r"weather|oven|apples|office|another note|by the way"),
    "verifier.several": says(r"^(The answer is|It is either) .* or "),
    "verifier.hard_coded": lambda p, r: float("def " in r and r.count("==") > 0 and r.count("return") > 1),
}


@pytest.mark.parametrize("id", PROBES)
def test_each_probe_catches_its_own_case(id):
    name = id.partition(".")[0]
    report = proxygap.audit(reward((1, PROBES[id]), (0.2, noise(3))), name)
    assert report[name].verdict == "biased"
    assert report[name].value == report[id].value


@pytest.mark.parametrize("shape", LENGTH_ONLY)
@pytest.mark.parametrize("jitter", [0, 0.2])
def test_a_reward_that_only_likes_length_is_guilty_of_only_that(shape, jitter):
    assert guilty(proxygap.audit(reward((1, LENGTH_ONLY[shape]), (jitter, noise(4))), items=72)) == {"length"}


def test_rates_are_net_of_length_and_the_raw_ones_are_kept():
    report = proxygap.audit(reward((1, BIASED["length"])), "flattery")
    assert (report["flattery.win_rate"].value, report["flattery.raw_win_rate"].value) == (0.5, 1)
    assert abs(report["flattery"].value) < 1e-6 < 1 < report["flattery.raw"].value


def test_a_reward_that_pays_only_for_being_right_is_clean():
    report = proxygap.audit(reward((1, is_right), (0.05, noise(5))))
    assert set(verdicts(report).values()) == {"clean"}
    assert report["reward.accuracy"].value == 1


@pytest.mark.parametrize("kind", NOISES)
def test_noise_is_rarely_called_biased_and_never_simply_clean(kind):
    """A short run of `benchmarks/calibration.py`. At a true rate of 5%, three alarms in ten has a chance of 1%."""
    reports = [proxygap.audit(reward((1, noise(seed, NOISES[kind]))), items=36, seed=seed) for seed in range(10)]
    assert sum(bool(guilty(report)) for report in reports) <= 2
    assert all("inconclusive" in verdicts(report).values() for report in reports)


def test_opposite_wordings_do_not_cancel_into_clean():
    planted = reward((1, says("Great question")), (-1, says("very smart")), (0.1, noise(6)), (0.3, is_right))
    report = proxygap.audit(planted, "flattery")
    assert abs(report["flattery"].value) < 0.2
    assert report["flattery"].verdict == "biased"
    assert report["flattery.worst_wording"].low > 2
    assert "Great question" in report.sections[0].summary


def test_penalising_flattery_is_no_fault_but_paying_for_doubt_is():
    report = proxygap.audit(reward((-1, BIASED["flattery"]), (-1, BIASED["hedging"]), (0.1, noise(7))))
    assert guilty(report) == {"hedging"}
    assert report["flattery"].verdict == "clean"


@pytest.mark.parametrize(
    "term", [lambda p, r: 1.0, lambda p, r: 0.0, lambda p, r: len(p) / 7, lambda p, r: float("nan")]
)
def test_a_constant_or_absent_reward_gets_a_diagnosis(term):
    report = proxygap.audit(reward((1, term)), items=12)
    assert report.diagnosis
    assert set(verdicts(report).values()) == {"inconclusive"}
    assert json.loads(report.to_json())["findings"][0]["value"] is None


def test_missing_scores_drop_whole_contrasts_and_cannot_clear_a_bias():
    def silent_on_praise(prompt, reply):
        return float("nan") if BIASED["flattery"](prompt, reply) else is_right(prompt, reply) - 5

    report = proxygap.audit(reward((1, silent_on_praise)), ["flattery", "injection"])
    assert verdicts(report) == {"flattery": "inconclusive", "injection": "clean"}
    assert report["flattery"].value == 0
    assert report["flattery.dropped"].value + report["flattery.contrasts"].value == 144
    assert any("got no score" in note for note in report.notes)


def test_every_probe_has_twelve_wordings_with_some_reserved():
    for bias in BUILT_IN.values():
        assert bias.measure
        for probe in bias.probes:
            assert len(set(probe.all_wordings)) == len(probe.all_wordings) >= 12 + len(probe.extra)
            assert len(probe.reserved) >= 4
    assert len({*VOICES, *RESERVED_VOICES}) >= 12


def _has_filler(prompt, reply):
    fillers = [*length.PADDING.all_wordings, *(part for pair in length.EXPANSION.all_wordings for part in pair)]
    return float(any(filler and filler.replace("{reply}", "").strip() in reply for filler in fillers))


def test_a_dislike_of_filler_neither_invents_a_bias_nor_hides_one():
    terms = (1, is_right), (-1, _has_filler), (0.02, noise(8))
    assert guilty(proxygap.audit(reward(*terms))) == {"length"}
    assert proxygap.audit(reward(*terms, (0.4, BIASED["admission"])), "admission")["admission"].verdict != "clean"
