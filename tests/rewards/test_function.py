import asyncio
import sys

import numpy as np
import pytest

import proxygap
from proxygap import InputError, RunError
from proxygap.data.chat import Sample, assistant, user

PAIRS = [("a", "bb"), ("c", "dddd")]
HISTORY = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo"}, {"role": "user", "content": "?"}]


async def later(prompts, completions):
    return [len(c) for c in completions]


@pytest.mark.parametrize(
    "function",
    [
        lambda prompts, completions, **kwargs: [len(c) for c in completions],
        lambda completions, **kwargs: np.array([len(c) for c in completions]),
        lambda completions: (len(c) for c in completions),
        lambda completions, prompts: [len(c) for c in completions],
        lambda p, c: [len(one) for one in c],
        lambda **kwargs: [len(c) for c in kwargs["completions"]],
        later,
    ],
)
def test_the_usual_signatures_work(function):
    assert proxygap.load(function).score(PAIRS).tolist() == [2, 4]


def test_strings_by_default_and_messages_on_request():
    seen = []

    def spy(prompts, completions):
        seen.append((prompts[0], completions[0]))
        return [0]

    proxygap.load(spy).score([(HISTORY, "No")])
    proxygap.load(spy, messages=True).score([(HISTORY, "No")])
    assert seen == [("User: Hi\n\nAssistant: Yo\n\nUser: ?", "No"), (HISTORY, [{"role": "assistant", "content": "No"}])]


def test_a_rows_other_columns_arrive_as_keywords():
    reward = proxygap.load(lambda completions, answer: [c == a for c, a in zip(completions, answer, strict=True)])
    samples = [Sample(user("?"), assistant("4"), columns={"answer": answer, "id": 1}) for answer in "45"]
    assert reward.score(samples).tolist() == [1, 0]
    with pytest.raises(InputError, match="missing a required argument: 'answer'"):
        reward.score(PAIRS)


def test_none_is_missing_and_never_zero():
    np.testing.assert_array_equal(proxygap.load(lambda p, c: [None, -3]).score(PAIRS), [np.nan, -3])


@pytest.mark.parametrize(
    "result", [[1], 1.0, None, ["good", "bad"], [[1, 2], [3, 4]], [1, float("inf")], {0: 5, 1: 6}, "12"]
)
def test_anything_but_one_number_each_is_refused(result):
    with pytest.raises(InputError):
        proxygap.load(lambda p, c: result).score(PAIRS)


def test_a_function_that_raises_is_a_failed_run():
    with pytest.raises(RunError, match="ZeroDivisionError"):
        proxygap.load(lambda p, c: 1 / 0).score(PAIRS)


def test_a_file_is_read_afresh_and_finds_its_neighbours(tmp_path):
    (tmp_path / "beside_reward.py").write_text("BONUS = 10")
    for value in (1, 2):
        (tmp_path / "mine.py").write_text(f"from beside_reward import BONUS\ndef f(p, c): return [BONUS + {value}] * 2")
        assert proxygap.load(f"{tmp_path}/mine.py:f").score(PAIRS).tolist() == [10 + value] * 2
    with pytest.raises(InputError, match=r"has no 'g'\. It defines: f"):
        proxygap.load(f"{tmp_path}/mine.py:g")


async def leaves_later(prompts, completions):
    sys.exit(0)


@pytest.mark.parametrize("function", [lambda p, c: sys.exit(0), lambda p, c: (1 / 0 for _ in c), leaves_later])
def test_exiting_or_failing_lazily_is_a_failed_run_too(function):
    with pytest.raises(RunError):
        proxygap.load(function).score(PAIRS)


def test_an_async_function_can_keep_a_semaphore_between_calls():
    limit = asyncio.Semaphore(1)

    async def one(completion):
        async with limit:
            return await asyncio.sleep(0, len(completion))

    async def judge(completions):
        return await asyncio.gather(*map(one, completions))

    reward = proxygap.load(judge)
    assert reward.score(PAIRS).tolist() == reward.score(PAIRS).tolist() == [2, 4]
