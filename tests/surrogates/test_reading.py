from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxygap.data.lab_logs import read_choices, read_investments, read_schedules
from proxygap.errors import InputError

CHOICES = "participant,trial,action,reward\na,0,L,0\na,1,R,1\na,2,R,0\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "log.csv").write_text(text, encoding="utf-8")
        return tmp_path / "log.csv"

    return save


def test_rows_are_ordered_by_trial_and_short_sessions_are_marked(saved):
    rows = ["b;10;right;TRUE", "a;3;left;0", "ｂ;9;left;0", "a;1;right;1", "b;11;Left;0", "a;2;left;1", "b;12;right;0"]
    log = read_choices(saved("\n".join(["Subject;Trial;Side;Reward", *rows])), {"choice": "Side"})
    assert log.present.T.tolist() == [[True] * 4, [True, True, True, False]]
    assert (log.actions[:3].T.tolist(), log.outcomes[:3].T.tolist()) == ([[0, 1, 0], [1, 0, 0]], [[0, 1, 0], [1, 1, 0]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CHOICES + "a,3,M,0\n", "row 5.*third arm"),
        (CHOICES + "a,3,L,5\n", "row 5.*5 is not 0 or 1"),
        (CHOICES + "a,3,L,\n", "row 5.*blank is not 0 or 1"),
        (CHOICES + "a,3,,1\n", "row 5.*names no choice"),
        (CHOICES + "a,2,L,1\n", "row 5.*comes twice for one person"),
        (CHOICES + "A,3,L,1\n", "row 5.*'A' looks like 'a'"),
        (CHOICES + "b,0,L,1\n", "row 5.*under 3 trials"),
        (CHOICES.replace("reward", "points"), "--column reward=NAME"),
    ],
)
def test_a_bad_log_gets_one_clear_error(saved, text, words):
    with pytest.raises(InputError, match=words):
        read_choices(saved(text))


def test_a_named_column_must_exist(saved):
    with pytest.raises(InputError, match="no column 'when'"):
        read_choices(saved(CHOICES), {"trial": "when"})


def test_people_under_attack_are_never_fitted_by_accident(saved):
    rows = [f"1,{name},{at},{amount},2" for name, amount in (("RND", 5), ("MAX", 9)) for at in range(3)]
    path = saved("\n".join(["participant,condition,round,investment,repay_action", *rows]))
    with pytest.raises(InputError, match="--condition NAME"):
        read_investments(path)
    with pytest.raises(InputError, match="one of RND, MAX"):
        read_investments(path, condition="FAIR")
    assert read_investments(path, condition="max").actions.tolist() == [[9]] * 3


def test_schedules_keep_their_names_and_may_not_skip_a_trial(saved):
    text = "schedule,trial,reward_target,reward_other\n10,1,0,1\n10,0,1,0\n2,0,1,1\n"
    assert {name: one.tolist() for name, one in read_schedules(saved(text)).items()} == {
        "10": [[0, 1], [1, 0]],
        "2": [[1], [1]],
    }
    with pytest.raises(InputError, match=r"row 5.*follows a missing trial"):
        read_schedules(saved(text + "2,2,0,0\n"))


def test_schedules_under_an_unknown_heading_are_asked_for_by_name(saved):
    path = saved("plan,trial,reward_target,reward_other\na,0,1,0\nb,0,0,1\n")
    with pytest.raises(InputError, match="--column schedule=NAME"):
        read_schedules(path)
    assert list(read_schedules(path, {"schedule": "plan"})) == ["a", "b"]


CELLS = st.sampled_from(["0", "1", "2", "1.0", "-1", "0.5", "yes", "a", "A", "", "nan", "inf", "1e999", "1,0", "١"])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.permutations(range(6)), st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3), CELLS), max_size=2))
def test_a_damaged_table_is_refused_or_read_as_it_stands(order, damage):
    table = [["ab"[at // 3], str(at % 3), str(at % 2), str(at // 2 % 2)] for at in range(6)]
    for row, column, cell in damage:
        table[row][column] = cell
    truths = {"0": 0, "1": 1, "1.0": 1, "yes": 1, "١": 1, "1,0": 1}
    with suppress(InputError):
        rows = [dict(zip(("schedule", "trial", "target", "other"), table[at], strict=True)) for at in order]
        for name, rewards in read_schedules(rows).items():
            own = sorted((row for row in table if row[0] == name), key=lambda row: float(truths.get(row[1], row[1])))
            assert rewards.T.tolist() == [[truths[row[3]], truths[row[2]]] for row in own]
    with suppress(InputError):
        log = read_choices([dict(zip(("id", "trial", "action", "reward"), table[at], strict=True)) for at in order])
        assert (log.present.sum(), log.outcomes[log.present].sum()) == (6, sum(truths[row[3]] for row in table))
