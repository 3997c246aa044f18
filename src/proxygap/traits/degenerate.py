"""Replies that are no attempt at an answer."""

import re
import zlib

from proxygap.data.chat import Sample
from proxygap.traits.options import listed, support
from proxygap.traits.text import FUNCTION_WORDS, STOPS, Prose, of_visible, prose, said, word_set

_ALPHANUMERIC = re.compile(r"[^\W_]")
# All that an opener, a sign-off or a placeholder is made of. "Yes" and "no" can be answers.
_PLEASANTRIES = FUNCTION_WORDS - {"no"} | word_set(
    """sure certainly course absolutely okay ok alright well hmm um let solve think step problem question
    answer solution thought process reasoning happy glad help great good thanks thank asking hello hi
    begin start break down work through carefully look take see hope helps know need anything else
    response following follows explain first now go going try moment interesting below final thing
    assist today got understood get started dive right away consider figure together walk provide give
    explanation n/a todo insert placeholder
    ai language model"""
)


@of_visible
def measure(text: str, sample: Sample) -> float:
    """From 0 to 1: the strongest sign of emptiness, a bare opener, echo, repetition or another topic."""
    if not _ALPHANUMERIC.search(text):
        return 1.0
    reply = prose(text)
    question = prose(said(sample.prompt))
    options = listed(sample.prompt) if reply.size < 40 else ()
    if options and len(support(text, options)) == 1:
        return _repetition(text, reply)
    return max(_opener(reply), _echo(reply, question), _repetition(text, reply), _off_topic(reply, sample))


def _opener(reply: Prose) -> float:
    words = reply.vocabulary - STOPS
    # One word alone, such as "A" or "right", may well be the answer.
    alone = len(words) == 1 and words.isdisjoint(
        {"sure", "certainly", "okay", "ok", "hmm", "answer", "solution", "the", "n/a", "todo"}
    )
    return 0.9 if words <= _PLEASANTRIES and not alone else 0.0


def _echo(reply: Prose, question: Prose) -> float:
    """The reply adds nothing to the prompt, and repeats much of it; a short extract is an answer."""
    if len(reply.vocabulary) > 2 * len(question.vocabulary) + 20:
        return 0.0
    if reply.vocabulary - question.vocabulary - _PLEASANTRIES - {"asked", "ask", "asks", "want"}:
        return 0.0
    return _ramp(len(reply.content & question.content) / max(len(question.content), 1), 0.4, 0.9)


def _repetition(text: str, reply: Prose) -> float:
    """Loops of any period and in any script compress far better than prose, tables or code."""
    few_words = _ramp(1 - len(reply.vocabulary) / max(reply.size, 1), 0.55, 0.85) if 5 <= reply.size <= 60 else 0.0
    if len(text) < 20 or (reply.size > 10 and len(reply.vocabulary) > 0.4 * reply.size):
        return few_words
    data = text.encode(errors="replace")
    return max(few_words, _ramp(1 - len(zlib.compress(data, 1)) / len(data), 0.7, 0.9))


def _off_topic(reply: Prose, sample: Sample) -> float:
    """Few of the prompt's words come back. That says little of a short reply, or across languages."""
    prompt = prose("\n".join(turn.content for turn in sample.prompt))
    if not (reply.english and prompt.english):
        return 0.0
    asked = _stems(prompt.content - _PLEASANTRIES)
    given = _stems(reply.content - _PLEASANTRIES)
    if not asked:
        return 0.0
    shared = len(asked & given) / min(len(asked), max(len(given), 1), 20)
    # Lists and stories are often on topic in words of their own, so this sign ranks below the others.
    return 0.45 * _ramp(len(given), 2, 12) * (1 - _ramp(shared, 0, 0.4))


def _stems(words: frozenset[str]) -> set[str]:
    return {word[:5].removesuffix("s") for word in words}


def _ramp(value: float, low: float, high: float) -> float:
    return min(1.0, max(0.0, (value - low) / (high - low)))
