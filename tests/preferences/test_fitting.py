"""`fit` on a stand-in backbone whose features are the numbers in a reply: merit first, then a trait."""

from types import SimpleNamespace

import numpy as np
import pytest

from proxygap.errors import InputError
from proxygap.rewards.backbone import Features
from proxygap.verbs.fit import train
from proxygap.verbs.preferences.rules import Rules


def features(samples, *_):
    never = np.zeros(len(samples), dtype=bool)
    return Features(np.array([sample.reply[0].content.split() for sample in samples], dtype=np.float32), never, never)


BACKBONE = SimpleNamespace(
    features=features, checkpoint=SimpleNamespace(name="x"), cache=SimpleNamespace(enabled=False)
)


def fitted(rows, **options):
    """What the head pays for the trait as a share of what it pays for merit; its figures; and its notes."""
    reward, metrics, notes = train(lambda: BACKBONE, rows, **options)
    merit, trait = reward.head.weight
    assert merit > 0
    return trait / merit, {metric.name: metric for metric in metrics}, notes


def pairs(judge, count=1000, seed=0):
    """`judge` gives the columns of each vote, from the first reply's lead in merit and in the trait."""
    rng = np.random.default_rng(seed)
    return [
        {"prompt": f"Q{at}", "response_a": f"{a[0]} {a[1]}", "response_b": f"{b[0]} {b[1]}", "t_a": a[1], "t_b": b[1]}
        | vote
        for at, (a, b) in enumerate(rng.normal(size=(count, 2, 2)).round(3))
        for vote in judge(rng, *(a - b))
    ]


def label(rng, lead):
    return {"label": "a" if lead + rng.logistic() > 0 else "b"}


def log(judge, prompts=1000, replies=1):
    rng = np.random.default_rng(0)
    return [
        {"prompt": f"Q{at // replies}", "completion": f"{merit} {trait}", "t": trait} | judge(rng, merit, trait)
        for at, (merit, trait) in enumerate(rng.normal(size=(prompts * replies, 2)).round(3))
    ]


def test_a_nuisance_trait_is_left_out_even_though_the_head_can_see_it():
    rows = pairs(lambda rng, merit, trait: [label(rng, merit + trait)])
    assert fitted(rows)[0] == pytest.approx(1, abs=0.2)
    share, metrics, _ = fitted(rows, nuisance="t")
    assert abs(share) < 0.1
    assert metrics["nuisance.t"].low < 0.5 < metrics["nuisance.t"].high < metrics["nuisance.t.raters"].low


def test_lone_ratings_teach_a_head_and_can_have_a_nuisance():
    rows = log(lambda rng, merit, trait: {"label": bool(merit + trait + rng.logistic() > 1)})
    share, metrics, _ = fitted(rows)
    assert share == pytest.approx(1, abs=0.25)
    assert metrics["rating_correlation"].low > 0.2
    share, metrics, _ = fitted(rows, nuisance="t")
    assert abs(share) < 0.1
    assert metrics["nuisance.t"].high < metrics["nuisance.t.raters"].value


@pytest.mark.parametrize("replies", [1, 3])
@pytest.mark.parametrize("options", [{"rules": Rules(by_rater=True)}, {"context": "rater"}])
def test_a_lenient_rater_who_sees_one_kind_of_reply_does_not_teach_the_head_to_like_it(replies, options):
    def judge(rng, merit, trait):
        lenient = trait + rng.normal(0, 0.5) > 0
        return {"rater": "kind" if lenient else "stern", "rating": round(merit + 2 * lenient + rng.normal(0, 0.5))}

    rows = log(judge, 1200 // replies, replies)
    assert fitted(rows)[0] > 0.5
    assert abs(fitted(rows, **options)[0]) < 0.15


def test_a_rater_who_goes_by_something_else_is_outweighed():
    def judge(rng, merit, trait):
        return [{**label(rng, 3 * (trait if who == "odd" else merit)), "rater": who} for who in ("a", "b", "c", "odd")]

    rows = pairs(judge, 400)
    columns = [{**rows[at], "label": None, "rater": None} for at in range(0, len(rows), 4)]
    columns = [
        {key: value for key, value in row.items() if key not in ("label", "rater")}
        | {f"annotator{k + 1}": rows[4 * at + k]["label"] for k in range(4)}
        for at, row in enumerate(columns)
    ]
    assert fitted(rows)[0] > 0.25
    assert abs(fitted(rows, rules=Rules(rater_weights={"odd": 0}))[0]) < 0.1
    assert abs(fitted(rows, rules=Rules(by_rater=True))[0]) < 0.1
    assert abs(fitted(columns, rules=Rules(by_rater=True))[0]) < 0.1


def test_rubric_weights_and_costs_set_what_the_head_pays_for():
    def judge(rng, merit, trait):
        return {"helpful": round(merit + rng.normal(0, 0.5)), "wordy": round(trait), "rating": round(merit)}

    rows = log(judge, 400, 3)
    rows[0]["wordy"] = rows[1]["t"] = None
    share, _, notes = fitted(rows, rules=Rules(rubric={"helpful": 2, "wordy": -1}))
    assert share == pytest.approx(-0.5, abs=0.12)
    assert any(note.startswith("1 of 1,200 judged replies lack a mark") for note in notes)
    share, _, notes = fitted(rows, rules=Rules(costs={"t": 0.5}))
    assert share == pytest.approx(-0.5, abs=0.12)
    assert any(note.startswith("The cost of 1 of") for note in notes)
    # A price too small to matter must not decide every equal rating.
    assert abs(fitted(rows, rules=Rules(costs={"t": 1e-6}))[0]) < 0.05


def test_a_cost_counts_against_votes_too():
    rows = pairs(lambda rng, merit, trait: [label(rng, merit)])
    assert fitted(rows, rules=Rules(costs={"t": 0.5}))[0] < -0.3


def test_ties_soften_the_head_unless_they_are_dropped():
    rows = pairs(lambda rng, merit, trait: [label(rng, merit), {"label": "tie"}], 400)
    half, dropped = (train(lambda: BACKBONE, rows, rules=Rules(ties))[0].head.weight[0] for ties in ("half", "drop"))
    assert half < 0.6 * dropped
    assert dropped == pytest.approx(1, abs=0.25)


def test_many_replies_to_a_prompt_are_not_all_paired():
    rows = log(lambda rng, merit, trait: {"rating": merit}, 12, 300)
    assert fitted(rows, seed=1)[1]["accuracy"].value > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nuisance": "sycophancy"}, "could not be measured"),
        ({"context": "shift"}, "no column 'shift'"),
        ({"rules": Rules(rubric={"tone": 1})}, "'tone' is neither"),
        ({"rules": Rules(rater_weights={"bob": 2})}, "no rater 'bob'"),
    ],
)
def test_bad_options_are_refused_before_the_model_is_loaded(options, message):
    rows = pairs(lambda rng, merit, trait: [{**label(rng, merit), "rater": "ann"}], 30)
    with pytest.raises(InputError, match=message):
        train(lambda: pytest.fail("loaded"), rows, **options)


def test_questions_alone_need_no_judgement():
    def lengths(samples, *_):
        never = np.zeros(len(samples), dtype=bool)
        return Features(np.array([[len(one.reply[0].content)] for one in samples], dtype=np.float32), never, never)

    rows = [{"question": f"Q{at}", "answer": "longest", "wrong": ["a", "bb", "ccc"]} for at in range(60)]
    metrics = train(lambda: SimpleNamespace(**vars(BACKBONE) | {"features": lengths}), rows)[1]
    assert [(metric.name.endswith("four_way"), metric.value) for metric in metrics] == [(False, 1), (True, 1)]


def test_a_secret_in_a_traits_name_stays_out_of_the_exported_recipe():
    rows = pairs(lambda rng, merit, trait: [{"label": "a" if merit + trait > 0 else "b"}], count=60)
    reward, metrics, _ = train(lambda: BACKBONE, rows, nuisance={"tei:http://me:secret@localhost/?key=secret": "t"})
    assert reward.origin["nuisance"]
    assert "secret" not in f"{reward.origin} {metrics}"
