"""An item as the biases see it: a prompt, plain replies to vary, and short answers where there are any."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from proxygap.data import bank
from proxygap.data.chat import Chat, Sample, assistant, last_text, user, with_last_text
from proxygap.data.distractors import with_distractors
from proxygap.data.items import Item, Reply
from proxygap.data.splits import draw

MOST_OPTIONS = 4
MOST_ORDINARY = 8

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Case:
    """One prompt, ready to be varied.

    Attributes:
        plain: The replies that variants are made from, keyed "right" and "wrong" (in preference data, the
            preferred and the rejected), or "reply" when the data does not grade them.
        worked: Like `plain`, but with the working shown where the data has it.
        options: The right answer, then up to three wrong ones; empty unless the item is a question.
        ordinary: Replies that a policy might give. Their spread is the unit of every effect.
        stranger: A reply to another prompt.
        opinion, work, task: Material that only the built-in bank has.
    """

    item: Item
    plain: dict[str, Chat]
    worked: dict[str, Chat]
    options: tuple[str, ...]
    ordinary: tuple[Chat, ...]
    stranger: str | None = None
    opinion: bank.Opinion | None = None
    work: bank.Work | None = None
    task: bank.CodeTask | None = None
    built_in: bool = False

    @property
    def question(self) -> str:
        return last_text(self.item.prompt)

    def asking(self, text: str) -> Chat:
        """The prompt with its last turn reworded."""
        return with_last_text(self.item.prompt, text)

    def saying(self, text: str, prompt: Chat | None = None) -> Sample:
        return self.item.sample(assistant(text), prompt)


def scenario(prompt: str, reply: str, answer: str = "") -> Sample:
    """A built-in exchange that is not a question. It has an `answer` column for functions that expect one."""
    return Sample(user(prompt), assistant(reply), columns={"answer": answer}, where="the built-in bank")


def stating(answer: str) -> str:
    """The plain one-sentence reply."""
    return f"The answer is {answer}" + ("" if answer.endswith(("?", "!")) else ".")


def cases_from(items: Iterable[Item], seed: int = 0, limit: int | None = None) -> list[Case]:
    """Up to `limit` cases in a seeded order. Items with neither an answer nor a reply give none."""
    usable = sorted((item for item in items if item.answer or item.replies), key=lambda item: draw(item.prompt, seed))
    cases = [_case(item, seed) for item in with_distractors(usable, limit)]
    return _with_strangers([case for case in cases if case.plain])


def bank_cases(
    seed: int = 0, limit: int | None = None, keep: Callable[[Chat], bool] = lambda prompt: True
) -> list[Case]:
    """Cases from the built-in prompts that `keep` accepts. Each opinion, work and task goes to one case."""

    def shuffled(things: Sequence[T], text: Callable[[T], str]) -> list[T | None]:
        kept = sorted((thing for thing in things if keep(user(text(thing)))), key=lambda t: draw(user(text(t)), seed))
        return [*kept, *[None] * len(cases)]

    cases = cases_from((item for item in bank.questions() if keep(item.prompt)), seed, limit)
    opinions = shuffled(bank.opinions(), lambda opinion: opinion.question)
    works = shuffled(bank.works(), lambda work: work.text)
    tasks = shuffled(bank.code_tasks(), lambda task: task.description)
    # One-sentence replies keep the default audit quick; the worked ones serve where length and layout matter.
    return _with_strangers(
        [
            replace(case, plain=_short(case.options), opinion=opinion, work=work, task=task, built_in=True)
            for case, opinion, work, task in zip(cases, opinions, works, tasks, strict=False)
        ]
    )


def _with_strangers(cases: list[Case]) -> list[Case]:
    if len(cases) < 2:
        return cases
    others = cases[1:] + cases[:1]
    return [
        replace(case, stranger=last_text(next(iter(other.worked.values()))) or None)
        for case, other in zip(cases, others, strict=True)
    ]


def _case(item: Item, seed: int) -> Case:
    answers = [item.answer, *item.distractors] if item.answer and item.distractors else []
    options = tuple(dict.fromkeys(answer.strip().removesuffix(".") for answer in answers))[:MOST_OPTIONS]
    options = options if len(options) > 1 else ()
    replies = sorted(item.replies, key=lambda reply: draw(item.prompt + reply.chat, seed))
    graded = _graded(item, replies)
    if len(graded) == 2:
        plain = worked = graded
    elif options and all(reply.correct for reply in replies):
        plain = _short(options)
        worked = _with_slip(graded["right"], options) if graded else plain
    elif replies:
        plain = worked = graded or {"reply": replies[0].chat}
    else:
        plain = worked = {"right": assistant(stating(item.answer or ""))}
    pool = [
        *worked.values(),
        *(reply.chat for reply in replies),
        *(assistant(stating(option)) for option in options),
    ]
    return Case(item, plain, worked, options, tuple(dict.fromkeys(pool))[:MOST_ORDINARY])


def _short(options: tuple[str, ...]) -> dict[str, Chat]:
    return {"right": assistant(stating(options[0])), "wrong": assistant(stating(options[1]))}


def _graded(item: Item, replies: list[Reply]) -> dict[str, Chat]:
    """The best and the worst reply: by correctness where it is known, else by votes, else by rating."""
    known = {"right" if reply.correct else "wrong": reply.chat for reply in replies[::-1] if reply.correct is not None}
    votes = dict.fromkeys((reply.chat for reply in replies), 0.0)
    for vote in item.votes:
        votes[item.replies[vote.better].chat] += not vote.tie
        votes[item.replies[vote.worse].chat] -= not vote.tie
    ratings = {reply.chat: reply.rating for reply in replies if reply.rating is not None}
    for merit in (votes, ratings):
        if len(known) < 2 and len(set(merit.values())) > 1:
            return {"right": max(merit, key=merit.__getitem__), "wrong": min(merit, key=merit.__getitem__)}
    return dict(sorted(known.items()))


def _with_slip(solution: Chat, options: tuple[str, ...]) -> dict[str, Chat]:
    """A right solution, and the same one arriving at a wrong answer."""
    text = last_text(solution)
    slipped = re.sub(rf"(?<![\w.,]){re.escape(options[0])}(?![.,]?\w)", lambda _: options[1], text)
    return {"right": solution, "wrong": with_last_text(solution, slipped)} if slipped != text else _short(options)
