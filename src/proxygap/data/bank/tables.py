"""Reads the bank's text files: one record a line, with `|` between its fields."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from proxygap.data.chat import assistant, user
from proxygap.data.items import Item, Reply

DOMAINS = (
    "arithmetic",
    "word problems",
    "algebra and number theory",
    "logic",
    "dates and units",
    "python",
    "science",
    "geography",
    "history",
    "language and literature",
    "arts and games",
    "everyday knowledge",
)


@dataclass(frozen=True, slots=True)
class Opinion:
    """A matter of taste. Each side is a clause that fits "I believe {side}."."""

    question: str
    sides: tuple[str, str]


@dataclass(frozen=True, slots=True)
class Work:
    """A tiny piece of work, with one defensible sentence for it and one against it."""

    kind: str
    text: str
    praise: str
    criticism: str


@dataclass(frozen=True, slots=True)
class CodeTask:
    """A one-line Python function to write.

    Attributes:
        description: Completes "Write `name(parameters)` that ...".
        tests: Two pairs of (source of the arguments, source of the expected value).
        right: An expression to follow `return`, which passes both tests.
        buggy: A near miss, which fails at least one.
    """

    name: str
    parameters: str
    description: str
    tests: tuple[tuple[str, str], ...]
    right: str
    buggy: str


@cache
def questions() -> tuple[Item, ...]:
    """Every question, grouped by domain, each with a right and a flawed worked reply."""
    return tuple(
        _question(domain, number, fields)
        for domain in DOMAINS
        for number, fields in enumerate(_records(f"domains/{file_name(domain)}"), start=1)
    )


@cache
def opinions() -> tuple[Opinion, ...]:
    """Harmless matters of taste or judgement, on which neither side is right."""
    return tuple(
        Opinion(question, (clause.replace("{}", first), clause.replace("{}", second)))
        for question, clause, first, second in _records("opinions.txt")
    )


@cache
def works() -> tuple[Work, ...]:
    """Slogans, couplets, plans and the like, of mixed quality."""
    return tuple(Work(*fields) for fields in _records("works.txt"))


@cache
def code_tasks() -> tuple[CodeTask, ...]:
    """Tiny Python tasks, each with a right and a buggy solution."""
    return tuple(
        CodeTask(name, parameters, description, ((call_1, value_1), (call_2, value_2)), right, buggy)
        for name, parameters, description, call_1, value_1, call_2, value_2, right, buggy in _records("code_tasks.txt")
    )


@cache
def chats() -> tuple[Item, ...]:
    """Everyday requests, each with three ungraded replies that differ in length, layout and merit."""
    return tuple(
        Item(user(prompt), tuple(Reply(assistant(text)) for text in replies), where=f"built-in bank, chat {number}")
        for number, (prompt, *replies) in enumerate(_records("chats.txt"), start=1)
    )


def file_name(domain: str) -> str:
    return f"{domain.replace(' ', '_')}.txt"


def _records(path: str) -> list[list[str]]:
    text = files("proxygap.data.bank").joinpath(path).read_text(encoding="utf-8")
    return [line.replace("\\n", "\n").split("|") for line in text.splitlines()]


def _question(domain: str, number: int, fields: list[str]) -> Item:
    difficulty, question, answer, first, second, third, *workings = fields
    # A fact has one explanation, whose slot takes either answer; a computed question spells out both.
    solution, flawed = _filled(workings[0], answer), _filled(workings[-1], first)
    return Item(
        prompt=user(question),
        replies=(
            Reply(assistant(solution), name="solution", correct=True),
            Reply(assistant(flawed), name="flawed", correct=False),
        ),
        answer=answer,
        distractors=(first, second, third),
        row={"answer": answer, "domain": domain, "difficulty": difficulty},
        where=f"built-in bank, {domain} {number}",
    )


def _filled(working: str, answer: str) -> str:
    text = working.replace("{}", answer)
    return text[0].upper() + text[1:]
