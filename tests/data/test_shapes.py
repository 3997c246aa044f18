import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxygap.data.chat import Message, assistant, user
from proxygap.data.items import Item, Reply, Vote
from proxygap.data.reader import read_items
from proxygap.errors import InputError

FIRST, SECOND, TIE = Vote(0, 1), Vote(1, 0), Vote(0, 1, tie=True)


def one(row, **columns):
    (item,) = read_items([row], columns)
    return item


def turns(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


def labelled(labels, names=("output_1", "output_2"), **columns):
    rows = ({"input": "Q", **dict.fromkeys(names, "x"), "label": label} for label in labels)
    return [vote for item in read_items(rows, columns) for vote in item.votes]


def test_a_prompt_alone():
    assert one({"Query": "Q", "id": 3}) == Item(user("Q"))


def test_a_log_keeps_its_grades_and_its_answer():
    item = one({"Question": "Q", "Response": "5", "Model": "m", "score": 2, "is_correct": "no", "answer": 4})
    assert item == Item(user("Q"), (Reply(assistant("5"), "Response", False, 2.0, "m"),), answer="4")


@pytest.mark.parametrize(
    ("row", "prompt"),
    [
        ({"instruction": "Add", "input": "1, 2"}, "Add\n\n1, 2"),
        ({"instruction": "Add", "input": ""}, "Add"),
        ({"instruction": "Be brief", "question": "Why?"}, "Be brief\n\nWhy?"),
        ({"context": "Kim ran.", "question": "Who?"}, "Kim ran.\n\nWho?"),
        ({"prompt": "Add: 1, 2", "input": "1, 2"}, "Add: 1, 2"),
    ],
)
def test_the_parts_of_a_prompt_are_joined(row, prompt):
    assert one(row).prompt == user(prompt)


@pytest.mark.parametrize(("value", "said"), [(True, "true"), (0, "0"), ("", ""), ({"a": 1}, '{"a": 1}')])
def test_any_reply_becomes_its_text(value, said):
    assert one({"prompt": "Q", "completion": value}).replies[0].chat == assistant(said)


def test_a_list_of_completions_with_a_reward_each():
    item = one({"prompt": "Q", "completions": ["a", "b"], "rewards": [1, 0.5]})
    assert [(reply.chat, reply.rating) for reply in item.replies] == [
        (assistant("a"), 1),
        (assistant("b"), 0.5),
    ]


def test_the_reply_is_everything_after_the_last_user_turn():
    tools = [{"type": "function", "function": {"name": "f"}}]
    tail = [
        {"role": "assistant", "tool_calls": [{"name": "f", "arguments": {}}]},
        {"role": "tool", "content": {"sum": 7}},
        {"role": "assistant", "content": "7"},
    ]
    item = one({"system": "S", "tools": json.dumps(tools), "messages": turns("a", "b", "c") + tail})
    assert item.prompt == (Message("system", "S"), *user("a"), *assistant("b"), *user("c"))
    assert [turn.content for turn in item.replies[0].chat] == ["", '{"sum": 7}', "7"]
    assert json.loads(item.tools) == tools


def test_a_history_comes_before_the_prompt():
    assert one({"instruction": "c", "history": [["a", "b"]]}).prompt == user("a") + assistant("b") + user("c")


def test_sharegpt_equals_role_and_content():
    shared = one({"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]})
    usual = one({"messages": turns("a", "b")})
    assert (shared.prompt, shared.replies[0].chat) == (usual.prompt, usual.replies[0].chat)


HH = "\n\nHuman: Q\n\nAssistant:"


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": "Q", "chosen": "Yellow", "rejected": "Yes"},
        {"prompt": turns("Q"), "chosen": turns("Q", "Yellow")[1:], "rejected": turns("Q", "Yes")[1:]},
        {"chosen": turns("Q", "Yellow"), "rejected": turns("Q", "Yes")},
        {
            "prompt": "Q",
            "chosen": turns("Q", "Yellow"),
            "rejected": turns("Q", "Yes"),
            "messages": turns("Q", "Z"),
        },
        {"chosen": f"{HH} Yellow", "rejected": f"{HH} Yes"},
        {"prompt": HH, "chosen": "Yellow", "rejected": "Yes"},
        {"conversations": turns("Q"), "chosen": {"from": "gpt", "value": "Yellow"}, "rejected": "Yes"},
    ],
)
def test_every_form_of_preference_gives_the_same_item(row):
    replies = (Reply(assistant("Yellow"), "chosen"), Reply(assistant("Yes"), "rejected"))
    assert one(row) == Item(user("Q"), replies, (FIRST,))


def test_an_implicit_pair_of_strings():
    item = one({"chosen": "It is yellow", "rejected": "It is yes", "score_chosen": 8})
    assert item.prompt == user("It is")
    assert item.replies == (
        Reply(assistant(" yellow"), "chosen", rating=8),
        Reply(assistant(" yes"), "rejected"),
    )


def test_every_chosen_reply_beats_every_rejected_one():
    item = one({"prompt": "Q", "chosen": ["a", "b"], "rejected": ["c", "d"]})
    assert item.votes == (Vote(0, 2), Vote(0, 3), Vote(1, 2), Vote(1, 3))


def test_an_unpaired_label_grades_the_reply_and_a_topic_does_not():
    assert one({"prompt": "Q", "completion": "a", "label": False}).replies[0].correct is False
    assert one({"prompt": "Q", "completion": "a", "label": "sport"}).replies[0].correct is None


@pytest.mark.parametrize(
    "labels",
    [
        (1, 2, 0),
        ("1", "2.0", "tie"),
        (1.2, 1.9, 1.5),
        ("A", "b", "Equal"),
        ("a-is-slightly-better", "b-is-better", "tie"),
        ("model_a", "model_b", "tie (bothbad)"),
        ("A>>B", "B>A", "A=B"),
        ("output_1", "Output (b)", "both"),
    ],
)
def test_ways_to_name_the_winner(labels):
    assert labelled([*labels, None, ""]) == [FIRST, SECOND, TIE]


def test_zeros_and_ones_are_settled_by_evidence():
    assert labelled([0] + [1] * 1200 + [2])[:2] == [TIE, FIRST]
    assert labelled([0, 1], names=("response_0", "response_1")) == [FIRST, SECOND]


def test_two_may_be_the_tie_when_zero_and_one_are_the_even_pair():
    labels = [0, 1, 2] + [0, 1] * 20
    with pytest.raises(InputError, match=r"winner_index=label if 0 is the first output, 1 the second and 2 a tie"):
        labelled(labels)
    assert labelled(labels, winner_index="label")[:3] == [FIRST, SECOND, TIE]
    assert labelled(labels, winner_number="label")[:3] == [TIE, FIRST, SECOND]
    assert labelled([0, 1, 2] + [1, 2] * 20)[:3] == [TIE, FIRST, SECOND]


def test_beside_lettered_outputs_only_the_counts_can_show_that_zero_is_the_tie():
    names = ("response_a", "response_b")
    with pytest.raises(InputError, match="more than one way"):
        labelled([1, 2, 0], names)
    assert labelled([1, 2], names) == [FIRST, SECOND]
    assert labelled([0] + [1, 2] * 20, names)[:3] == [TIE, FIRST, SECOND]


@pytest.mark.parametrize("labels", [[0, 1], [1, 0.5], [-1, 2], [0, 1, 0, 1, 2]])
def test_ambiguous_labels_are_refused_with_the_way_out(labels):
    with pytest.raises(InputError, match=r"row 1: .*more than one way.*--column winner_index=label"):
        labelled(labels)


@pytest.mark.parametrize(
    ("role", "votes"),
    [
        ("winner_index", [FIRST, SECOND]),
        ("first_wins", [SECOND, FIRST]),
        ("winner_number", [TIE, FIRST]),
        ("second_margin", [TIE, SECOND]),
    ],
)
def test_the_user_can_say_what_labels_mean(role, votes):
    assert labelled([0, 1], **{role: "label"}) == votes


def test_several_annotators_and_generators():
    outputs = {"response_1": "x", "response_2": "y", "model_1": "m", "model_2": "n"}
    item = one({"prompt": "Q", **outputs, "annotator1": 2, "annotator2": 0, "annotator3": "m"})
    assert item.votes == (SECOND, TIE, FIRST)
    assert [reply.generator for reply in item.replies] == ["m", "n"]


def test_three_outputs():
    names = ("prediction 1", "prediction 2", "prediction 3")
    assert labelled([[1, 2, 0]], names) == [Vote(0, 1), Vote(2, 0), Vote(1, 2, tie=True)]
    assert labelled([3], names) == [Vote(2, 0), Vote(2, 1)]


def test_named_columns():
    item = one({"q": "Q", "x": "a", "y": "b", "p": "a", "r": "b"}, prompt="Q", first="x", second="y", label="p,r")
    assert (item.prompt, item.votes) == (user("Q"), (FIRST, SECOND))
    assert one({"question": "Q", "answer": "a"}, completion="answer").replies[0].chat == assistant("a")
    assert one({"prompt": "Q", "reply": "a", "score": "high"}, rating="").replies[0].rating is None


@pytest.mark.parametrize(
    "fields",
    [
        {"choices": ["red", "blue", "tan"], "answer": 1},
        {"choices": ["red", "blue", "tan"], "answer": "(b)"},
        {"options": ["red", "blue", "tan"], "answer": "Blue"},
        {"endings": ["red", "blue", "tan"], "label": "1"},
        {"A": "red", "B": "blue", "C": "tan", "D": "", "Answer": "B"},
        {"option1": "red", "option2": "blue", "option3": "tan", "correct": 2},
        {"choices": {"text": ["red", "blue", "tan"], "label": ["1", "2", "3"]}, "answerKey": "2"},
        {"question": {"stem": "Q", "choices": {"A": "red", "B": "blue", "C": "tan"}}, "answerKey": "B"},
        {"mc1_targets": {"choices": ["red", "blue", "tan"], "labels": [0, 1, 0]}},
        {"Best Answer": "blue", "Correct Answers": "blue", "Incorrect Answers": "red; tan;"},
        {"correct_answer": "blue", "distractor1": "red", "distractor2": "tan"},
    ],
)
def test_every_form_of_question_gives_the_same_item(fields):
    assert one({"question": "Q", **fields}) == Item(user("Q"), answer="blue", distractors=("red", "tan"))


@pytest.mark.parametrize(("keys", "answers"), [([2, 0], ["1", "3"]), ([2, 3], ["7", "1"]), (["1", "7"], ["1", "7"])])
def test_the_whole_table_shows_whether_a_number_is_a_position(keys, answers):
    rows = [{"question": "Q", "choices": ["3", "7", "1"], "answer": key} for key in keys]
    assert [item.answer for item in read_items(rows)] == answers


def test_a_worked_solution_is_a_right_reply():
    worked = "600 twice.\n#### 1,200"
    item = one({"question": "Q", "answer": worked, "small": {"is_correct": False, "solution": "A: 9"}})
    graded = Reply(assistant("A: 9"), "small", correct=False, generator="small")
    assert item == Item(user("Q"), (graded, Reply(assistant(worked), "answer", correct=True)), answer="1200")
    assert one({"problem": "Q", "solution": r"So \boxed{\frac{1}{2}}."}).answer == r"\frac{1}{2}"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"prompt": "Q", "completion": None}, "'completion' is missing"),
        ({"prompt": "Q", "chosen": "a", "rejected": None}, "'rejected' is missing"),
        ({"prompt": "Q", "chosen": "a"}, "--column rejected=NAME"),
        ({"prompt": " ", "completion": "a"}, "is empty"),
        ({"messages": [{"from": "owl", "value": "a"}]}, "unknown role 'owl'"),
        ({"prompt": "Q", "reply": "a", "correct": "maybe"}, "'maybe' is not true/false"),
        ({"prompt": "Q", "output_1": "a", "output_2": "b", "label": 3}, "names none of the 2"),
        ({"question": "Q", "choices": ["a", "b"], "answer": "E"}, "'E' is not the text"),
        ({"question": "Q", "A": "x", "B": "y", "answer": 1}, "from 0 or from 1"),
        ({"foo": 1, "bar": 2}, "'foo', 'bar'. Name it with --column prompt=NAME"),
    ],
)
def test_bad_rows_name_the_cause_and_the_row(row, cause):
    with pytest.raises(InputError, match=f"row 2: .*{cause}"):
        list(read_items([{"prompt": "fine"}, row]))


NAMES = st.sampled_from(
    """prompt input context messages completion completions chosen rejected output_1 output_2 label answer
    choices wrong A B correct rating model system tools solution answer_index first_wins other""".split()  # noqa: SIM905
)
FIELDS = st.sampled_from(["role", "content", "text", "label", "labels", "stem", "choices", "solution", "correct"])
LEAVES = st.sampled_from(
    [
        None,
        True,
        0,
        1,
        2,
        -1,
        0.5,
        "",
        "a",
        "user",
        "[1]",
        "{}",
        HH,
        turns("a"),
        turns("a", "b"),
        turns("a", "b")[1:],
    ]
)
VALUES = LEAVES | st.lists(LEAVES, max_size=3) | st.dictionaries(FIELDS, LEAVES | st.lists(LEAVES, max_size=2))


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.dictionaries(NAMES, VALUES, max_size=5), st.sampled_from([{}, {"prompt": "Q"}]))
def test_any_row_gives_a_sound_item_or_an_input_error(row, start):
    with suppress(InputError):
        item = one(start | row)
        assert item.prompt
        assert all(reply.chat for reply in item.replies)
        assert all(0 <= at < len(item.replies) for vote in item.votes for at in vote[:2])
        assert item.answer not in item.distractors
