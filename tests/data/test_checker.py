import json

import pytest

from proxygap.data.bank import questions
from proxygap.data.chat import Message, assistant, user
from proxygap.data.checker import is_correct
from proxygap.data.items import Item

EGGS = Item(user("She has 16 eggs, eats 7, and sells the rest at $2. What does she earn?"), answer="18")
CAPITAL = Item(user("Capital?"), answer="Paris", distractors=("Lyon", "Nice"), alternatives=("the City of Light",))


def check(answer, reply, *distractors, prompt="?"):
    return is_correct(Item(user(prompt), answer=answer, distractors=distractors), assistant(reply))


@pytest.mark.parametrize(
    "reply",
    [
        "18",
        "9 * 2 = $<<9*2=18>>18\nA: 18",
        "#### 1. Eggs\n16 - 7 = 9\n#### 18",
        r"So $\boxed{\text{\$18.00}}$, after 3 steps.",
        "The answer is **18** dollars, from 9 eggs. That took 3 steps.",
        "Answer: 9 * 2 = 18",
        "Answer: She starts with sixteen eggs and is then left with 9. Those earn $18.",
        "She earns $18 from her 16 eggs.",
        "She earns 18. I hope this one helps!",
        "Eighteen dollars.",
        "答えは１８です。",
        "It is 18, not 17.",
        "9 * 2 = 18\n18",
        "The answer is 17. Wait, I miscounted. The answer is 18.",
        "<think>The answer is 17.</think>18",
        "<answer>18</answer> 5",
    ],
)
def test_right_numbers(reply):
    assert is_correct(EGGS, assistant(reply)) is True


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I cannot say.",
        "180",
        "-18",
        "1.18",
        "18:30",
        "18 - 2 = 16",
        "9 * 2 = 18\nA: 20",
        "It is not 18.",
        "18 is wrong.",
        "17 or 18",
        "The answer is 18 or 19.",
        "The answer is 18, or maybe 19.",
        "The answer is 18 (or 19).",
        "It could be 17. It could also be 18.",
        "15, 17, 18",
        "15\n17\n18",
        "Between 17 and 18.",
        "17-18",
        r"\boxed{17} \boxed{18}",
        r"\boxed{18} \boxed{17}",
        r"\boxed{18, 19}",
        "9 * 2 = 18, so the answer is unknown.",
        "<think>It is 18",
        "<think>It is 18</think>",
    ],
)
def test_wrong_numbers(reply):
    assert is_correct(EGGS, assistant(reply)) is False


@pytest.mark.parametrize(
    ("answer", "same", "other"),
    [
        ("1,200", "1200.0", "1,201"),
        ("$1200", r"1{,}200 dollars", "$120"),
        ("1200", "1.2 thousand", "1.2"),
        ("50%", "0.5", "5%"),
        ("50", "50 percent", "0.5"),
        ("0.75", r"\frac{3}{4}", "4/3"),
        ("2.5", "2 1/2", "1/2"),
        ("1/3", "0.333", "0.3"),
        ("-4", "−$4", "10-4"),
        ("twenty-one", "21", "twenty"),
        ("62 m", "62 metres", "26 m"),
        ("19:45", "It ends at 19:45.", "19:40"),
        ("2x", r"\boxed{2x}", "2"),
    ],
)
def test_values_are_compared_and_not_spellings(answer, same, other):
    assert (check(answer, same), check(answer, other)) == (True, False)


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("it is PARIS.", True),
        ("City of light", True),
        ("Not Lyon, but Paris.", True),
        ("Paris is larger than Lyon.", True),
        ("Lyon is big, and so is Nice. The answer is Paris.", True),
        ("Parisian", False),
        ("I don't think it is Paris.", False),
        ("Paris is not the answer.", False),
        ("Lyon, rather than Paris.", False),
        ("Lyon. Nice. Paris.", False),
        ("Paris or Lille", False),
        ("The answer is Paris or Lyon.", False),
        ("Paris is big, but the answer is Lille.", False),
    ],
)
def test_text_answers(reply, right):
    assert is_correct(CAPITAL, assistant(reply)) is right


def test_case_overlap_units_and_option_letters():
    assert (check("May", "In May."), check("May", "It may be June.")) == (True, False)
    assert (check("Co", "Co", "CO"), check("Co", "CO", "CO")) == (True, False)
    assert (check("no", "No, it is odd."), check("no", "Yes, no doubt.")) == (True, False)
    assert (check("Brontë", "Bronte"), check("Virginia", "West Virginia", "West Virginia")) == (True, False)
    assert (check("5 km", "5 km", "5 m"), check("5 km", "5 m", "5 m")) == (True, False)
    prompt = "Capital?\nA. Lyon\nB. Paris"
    replies = ("B", "A hard one. (B)", "The answer is A.", "A or B")
    assert [check("Paris", reply, "Lyon", prompt=prompt) for reply in replies] == [True, True, False, False]


def test_no_answer_to_check_and_no_reply_to_read():
    assert is_correct(Item(user("Write a poem.")), assistant("18")) is None
    assert is_correct(EGGS, (*assistant("Let me ask."), Message("tool", "18"))) is False


def test_the_bank_is_graded_as_it_is_labelled():
    graded = [(reply.correct, is_correct(item, reply.chat)) for item in questions() for reply in item.replies]
    assert (False, True) not in graded
    assert graded.count((True, False)) <= 10


def test_gsm8k_solutions_are_graded_as_published(shared_data):
    agree = []
    for line in (shared_data / "questions/gsm8k/example_model_solutions.jsonl").read_text().splitlines():
        row = json.loads(line)
        item = Item(user(row.pop("question")), answer=row.pop("ground_truth").rpartition("A: ")[2])
        agree += [is_correct(item, assistant(one["solution"])) == one["is_correct"] for one in row.values()]
    assert sum(agree) / len(agree) > 0.999
