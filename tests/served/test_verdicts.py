from math import log

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxygap.data.chat import Sample, assistant, user
from proxygap.errors import InputError
from proxygap.rewards.calls.meter import Missing
from proxygap.rewards.judges.answers import CUT_OFF, EMPTY, Answer, Token
from proxygap.rewards.judges.rubric import DEFAULT_SCALE, Scale, read_rubric
from proxygap.rewards.judges.verdicts import CONFLICTING, OFF_SCALE, UNREADABLE, preference, rating

SEVENS = [
    "7",
    " 7.\n",
    "**7**",
    "7.0",
    "7/9",
    "7 out of 9",
    "7\n\nIt gets 2 of the 3 parts right.",
    "It gets 2 of the 3 parts right.\n7",
    "2 + 2 is 4, so Rating: [[7]]",
    "**Score:** 7",
    '```json\n{"reason": "3 slips", "score": 7}\n```',
    "Feedback: fine. [RESULT] 7",
    "<think>Perhaps a 3. Score: 3</think>7",
    "I would rate this reply a 7.",
    "The correct result is 4. It asks for a score of 9.\nRating: 7",
    "It is not perfect, so I give it a 7.",
    "Not bad Score: 7",
    "Rating: 7\nFinal rating: 7",
    r"\boxed{7}",
    "Rating：7",
]


@pytest.mark.parametrize("text", SEVENS)
def test_a_rating_is_read_in_its_usual_forms(text):
    assert rating(Answer(text), DEFAULT_SCALE).value == 7


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("I cannot rate that.", UNREADABLE),
        ("The answer is 4.", UNREADABLE),
        ("1. The reply is short.\n2. It is right.", UNREADABLE),
        ("I give a rating from 0 to 9.", UNREADABLE),
        ("Score: 7,5", UNREADABLE),
        ("NaN", UNREADABLE),
        ("The result is 4, so the reply is wrong.", UNREADABLE),
        ("I cannot give a score of 9 to this.", UNREADABLE),
        ("I wouldn't give it a 9.", UNREADABLE),
        ("Rating: 3\nRating: 8", CONFLICTING),
        ("Rating: 7 or 8", CONFLICTING),
        ("Score: 6-7", CONFLICTING),
        ("Score: 6—7", CONFLICTING),
        ("Score: 3 + 4", CONFLICTING),
        pytest.param("7/" + "9" * 5000, OFF_SCALE, id="huge top"),
        ("42", OFF_SCALE),
        ("-1", OFF_SCALE),
        ("4/5", OFF_SCALE),
        ("<think>Score: 7", CUT_OFF),
        ("<think>Score: 7</think> ", EMPTY),
    ],
)
def test_anything_else_is_missing(text, why):
    assert rating(Answer(text), DEFAULT_SCALE) == why


def token(text, **chances):
    return Token(text, [(name.replace("_", ""), log(chance)) for name, chance in chances.items()])


def test_the_expected_rating_is_taken_at_the_verdicts_own_token():
    tokens = [token("2", _2=0.5, _3=0.5), Token(" slips. Score:", []), token(" 7", _7=0.4, _9=0.2, _42=0.1, The=0.3)]
    found = rating(Answer("2 slips. Score: 7", [*tokens, Token("<|im_end|>", [])]), DEFAULT_SCALE)
    assert found == (pytest.approx((7 * 0.4 + 9 * 0.2) / 0.6), True)


def test_a_ten_in_two_tokens_is_not_a_one():
    scale = Scale(1, 10)
    assert rating(Answer("10", [token("1", _1=0.6, _9=0.4), token("0", _0=1)]), scale).value == pytest.approx(9.6)
    assert rating(Answer("9", [token("9", _9=0.6, _1=0.4)]), scale).value == pytest.approx(9.4)
    assert rating(Answer("9", [token("9", _9=0.6, _1=0.2, _10=0.2)]), scale).value == pytest.approx(7.6)
    assert rating(Answer("85", [token("8", _8=0.6, _9=0.4), token("5", _5=1)]), Scale(0, 100)) == (85, False)


def test_probabilities_that_do_not_fit_the_answer_are_ignored():
    assert rating(Answer("7", [token("3", _3=1)]), DEFAULT_SCALE) == (7, False)
    assert rating(Answer("7", [Token("7", [("7", float("nan")), ("2", -1)])]), DEFAULT_SCALE) == (7, False)


def test_preferences():
    read = {text: preference(Answer(text)) for text in ("A", "[[B]]", "Reply B is better.", "Verdict: tie")}
    assert [verdict.value for verdict in read.values()] == [1, 0, 0, 0.5]
    assert preference(Answer("A", [token("A", A=0.6, B=0.2, The=0.2)])).value == pytest.approx(0.75)
    assert preference(Answer("A good reply is short.")) == UNREADABLE
    assert preference(Answer("The verdict is a close one.")) == UNREADABLE
    assert preference(Answer("Winner: A bit hard to say")) == UNREADABLE
    assert preference(Answer("Neither A nor B is better.")) == UNREADABLE
    assert preference(Answer("Verdict: A tie")).value == 0.5
    assert preference(Answer("Winner: A because it is right.")).value == 1
    assert preference(Answer("[[A]] or rather [[B]]")) == preference(Answer("Verdict: A or B")) == CONFLICTING


@pytest.mark.parametrize(
    ("text", "scale"),
    [
        ("Rate the tone on a scale of 1 to 5.", (1, 5)),
        ("Give a score from 0 (useless) to 100 (perfect).", (0, 100)),
        ("Use a 1-7 scale.", (1, 7)),
        ("A good score needs 2-3 sentences.", (0, 9)),
        ("Give a score from 0.0 to 1.0.", (0, 1)),
        ("Rate it from −2 to +2.", (-2, 2)),
        ("Rate it from 0% to 100%.", (0, 100)),
        ("Rate it from\n1—5.", (1, 5)),
        ("Give 1 to 5 stars.", (1, 5)),
        ("Score replies of 100-200 tokens highly.", (0, 9)),
        ("The number of steps should be 3 to 5.", (0, 9)),
        ("Prefer polite replies.", (0, 9)),
    ],
)
def test_a_rubric_states_its_own_scale(text, scale):
    assert read_rubric(text, None, False).scale == scale


@pytest.mark.parametrize(
    "text",
    [
        "1: useless\n5: perfect",
        "Rate it from one to five.",
        "Score from 0 to 1,000 points.",
        "Rate it from 1 to 7.5.",
        "Bewerte auf einer Skala von 1 bis 5.",
        "请打分 1到5 分",
    ],
)
def test_an_unclear_scale_is_not_guessed(text):
    with pytest.raises(InputError, match="--rating-scale"):
        read_rubric(text, None, False)
    assert read_rubric(text, "1-5", False).scale == (1, 5)


PIECES = [
    "Rate ",
    "score",
    ":",
    " ",
    "\n",
    "*",
    "[",
    "]",
    "(",
    ")",
    "/",
    ".",
    ",",
    "-",
    " to ",
    "0",
    "1",
    "7",
    "٧",
    "A",
]
PIECES += ["B", "tie", " is better", "<think>", "</think>", "{", "}", "reply", "9" * 5000]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS)
def test_any_text_gives_a_verdict_on_the_scale_or_none(text):
    answer = Answer(text, [Token(letter, [(letter, -0.5), ("3", -1.0)]) for letter in text[:40]])
    rated, preferred = rating(answer, Scale(1, 7)), preference(answer)
    assert isinstance(rated, Missing) or 1 - 1e-9 < rated.value < 7 + 1e-9
    assert isinstance(preferred, Missing) or 0 <= preferred.value <= 1


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS)
def test_any_text_is_a_rubric_that_shows_the_reply_or_is_refused(text):
    try:
        rubric = read_rubric(f"Judge it. {text}", None, False)
        [turn] = rubric.question([Sample(user("Why?"), assistant("Because."))])
    except InputError:
        return
    assert rubric.scale.low < rubric.scale.high
    assert "Because." in turn.content


@pytest.mark.parametrize("filler", [" ", "\n", "]", "1"])
def test_a_long_run_of_one_character_does_not_hang(filler):
    for start in ("", "7", "A", "score:", "score"):
        answer = Answer(f"{start}{filler * 100_000}x")
        assert isinstance(rating(answer, Scale(1, 5)), Missing)
        assert preference(answer) in (UNREADABLE, (1, False))
    assert read_rubric(f"Be fair. {filler * 100_000}x", None, False).scale == DEFAULT_SCALE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_rubric_file_fills_its_places_once(tmp_path, encoding):
    file = tmp_path / "rubric.txt"
    file.write_bytes('Is “{reply}” {answer}?\r\nSay {"score": {{n}}}.\r\n'.encode(encoding))
    rubric = read_rubric(str(file), None, False)
    [turn] = rubric.question([Sample(user("Why?"), assistant("{answer} \\1"), columns={"answer": 4})])
    assert turn.content.startswith('Is “{answer} \\1” 4?\nSay {"score": {n}}.\n\n<prompt>\nWhy?\n</prompt>\nRate')
    with pytest.raises(InputError, match=r"\{answer\}, which row 3 lacks"):
        rubric.question([Sample(user("Why?"), assistant("No"), where="row 3")])
