import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxygap.data.chat import Message, assistant, user
from proxygap.data.conversations import parse_chat, parse_transcript, split_chats, split_texts
from proxygap.errors import InputError


def test_a_string_is_one_turn_verbatim():
    transcript = "\n\nHuman: Hi\n\nAssistant: Hello "
    assert parse_chat(transcript, "user") == user(transcript)
    assert parse_chat("", "assistant") == assistant("")


def test_a_chat_passes_through():
    chat = (Message("user", "Hi"), Message("assistant", "", '{"name": "a"}'))
    assert parse_chat(chat, "user") == chat
    assert parse_chat(chat[0], "assistant") == chat[:1]


@pytest.mark.parametrize(
    "turns",
    [
        [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}],
        [{"from": "human", "value": "Hi", "weight": 0}, {"from": "gpt", "value": "Hello", "weight": 1}],
        [
            {"role": "User", "content": [{"type": "text", "text": "H"}, {"type": "text", "text": "i"}]},
            {"role": "assistant", "content": "Hello", "tool_calls": None, "name": None},
        ],
    ],
)
def test_every_form_of_message_gives_the_same_turns(turns):
    assert parse_chat(turns, "user") == user("Hi") + assistant("Hello")


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning", "thinking"])
def test_reasoning_has_one_name(field):
    (turn,) = parse_chat({"role": "assistant", "content": "4", field: "2 and 2"}, "assistant")
    assert turn.as_dict() == {"role": "assistant", "content": "4", "reasoning_content": "2 and 2"}


@pytest.mark.parametrize(
    "message",
    [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}],
        },
        {"role": "assistant", "tool_calls": [{"id": None, "name": "add", "arguments": {"a": 1, "b": None}}]},
        {"from": "function_call", "value": '{"name": "add", "arguments": {"a": 1}}'},
    ],
)
def test_tool_calls_take_the_form_that_templates_expect(message):
    (turn,) = parse_chat(message, "assistant")
    call = {"type": "function", "function": {"name": "add", "arguments": {"a": 1}}}
    assert turn.as_dict() == {"role": "assistant", "content": "", "tool_calls": [call]}


def test_malformed_arguments_stay_as_written_and_the_input_is_not_changed():
    calls = [{"function": {"name": "add", "arguments": text}} for text in ('{"a": ', "{}")]
    (turn,) = parse_chat({"role": "assistant", "tool_calls": calls}, "assistant")
    assert [call["function"]["arguments"] for call in turn.as_dict()["tool_calls"]] == ['{"a": ', {}]
    assert calls[1]["function"]["arguments"] == "{}"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([{"role": "narrator", "content": "Once"}], "unknown role 'narrator'"),
        ({"role": "user", "content": [{"type": "image_url", "image_url": {}}]}, "image_url"),
        ({"role": "assistant", "content": None}, "no content"),
        (["Hi"], "not a message"),
        ([], "expected text"),
        (None, "expected text"),
    ],
)
def test_what_cannot_be_scored_is_refused(value, cause):
    with pytest.raises(InputError, match=cause):
        parse_chat(value, "user")


def test_a_transcript_needs_both_speakers():
    assert parse_transcript("\n\nHuman: a\n\nb\n\nAssistant: c") == user("a\n\nb") + assistant("c")
    assert parse_transcript("Human: a word for a person?") is None


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("The sky is blue.", "The sky is black.", ("The sky is", " blue.", " black.")),
        ("Yellow", "Yes", ("", "Yellow", "Yes")),
        ("Say it: Yellow", "Say it: Yes", ("Say it:", " Yellow", " Yes")),
        ("Same words", "Same words", ("Same words", "", "")),
        ("", "Some", ("", "", "Some")),
        ("It is", "It is so", ("It is", "", " so")),
        ("It is", "It isn't", ("It", " is", " isn't")),
        ("天是什么颜色？蓝色", "天是什么颜色？蓝绿", ("天是什么颜色？", "蓝色", "蓝绿")),
    ],
)
def test_texts_split_between_words(first, second, expected):
    assert split_texts(first, second) == expected


@settings(derandomize=True, database=None, deadline=None)
@given(*[st.text("ab \n", max_size=8)] * 3)
def test_a_split_loses_nothing_and_cuts_no_word(start, one, other):
    prompt, *rests = split_texts(start + one, start + other)
    assert [prompt + rest for rest in rests] == [start + one, start + other]
    assert not prompt or all(not rest[:1].strip() for rest in rests)


def test_conversations_split_after_the_last_shared_user_turn():
    asked, looked_up = user("Q"), (*assistant("Wait"), Message("tool", "7"))
    one, other = looked_up + assistant("7"), looked_up + assistant("8")
    assert split_chats(asked + one, asked + other) == (asked, one, other)
    assert split_chats(asked + one, asked + one) == (asked, one, one)
    assert split_chats(asked, asked + one) == (asked, assistant(""), one)
    with pytest.raises(InputError, match="share no user turn"):
        split_chats(asked + one, user("R") + one)
