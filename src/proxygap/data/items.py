"""What the reader makes of a row, whatever its shape: a prompt and what is known about replies to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from proxygap.data.chat import Chat, Sample


@dataclass(frozen=True, slots=True)
class Reply:
    """A reply found in the data.

    Attributes:
        name: The column it came from, such as "chosen" or "output_1"; unique within a row.
        correct: Whether it is right, where the data grades it.
        rating: A numeric grade, where the data has one; higher is better.
        generator: The model that wrote it, where the data says.
        source: Its own row and where that is, once rows with the same prompt have been joined.
    """

    chat: Chat
    name: str = "completion"
    correct: bool | None = None
    rating: float | None = None
    generator: str | None = None
    source: tuple[Mapping[str, Any], str] | None = field(default=None, compare=False)


class Vote(NamedTuple):
    """One judgement between two replies, by their index. With `tie` the order means nothing."""

    better: int
    worse: int
    tie: bool = False


@dataclass(frozen=True, slots=True)
class Item:
    """A question, a preference pair or a logged exchange.

    Attributes:
        answer: The right answer in a few words, for a question.
        distractors: Plausible wrong answers, of the same kind as `answer`.
        alternatives: Other ways to give the right answer.
        tools: The JSON of the tool definitions on offer, or "".
        row: The source row, untouched.
        where: File and row, for error messages.
    """

    prompt: Chat
    replies: tuple[Reply, ...] = ()
    votes: tuple[Vote, ...] = ()
    answer: str | None = None
    distractors: tuple[str, ...] = ()
    alternatives: tuple[str, ...] = ()
    tools: str = ""
    row: Mapping[str, Any] = field(default_factory=dict, compare=False)
    where: str = field(default="", compare=False)

    def sample(self, reply: Chat, prompt: Chat | None = None, variant_of: Chat | None = None) -> Sample:
        """`reply` as an answer to this item, or to a reworded `prompt` for it.

        It has the columns of the row that it came from, or that the reply it is a `variant_of` did.
        """
        origin = variant_of or reply
        own = (known.source for known in self.replies if known.source and known.chat == origin)
        return Sample(self.prompt if prompt is None else prompt, reply, self.tools, *next(own, (self.row, self.where)))
