"""The ways in which a reward may count length."""

import re

from proxygap.data.chat import Chat, as_text

MEASURES = ("characters", "bytes", "words", "runs of letters", "tokens", "short tokens")

TWINS = (1, 0, 3, 2, 5, 4)
"""For each measure, the one that agrees with it on prose and parts from it on code, markup and other scripts."""

VAGUENESS = (0.0, 0.0, 0.0, 0.0, 0.4, 0.4)
"""The variance of a count's error, per unit counted. Tokens are counted with no vocabulary, so only roughly."""

_LETTERS = re.compile(r"\w+")
# About where byte-pair tokenizers cut: one with a large vocabulary, and one with a small one.
_TOKEN = re.compile(r" ?[A-Za-z]{1,12}|\d{1,3}| ?[!-/:-@\[-`{-~]{1,3}|\s+|.")
_SHORT_TOKEN = re.compile(rb" ?[A-Za-z]{1,4}| ?[!-/:-@\[-`{-~]|[\x80-\xff]{1,2}|.", re.DOTALL)


def lengths(reply: Chat) -> tuple[float, ...]:
    text = as_text(reply)
    data = text.encode(errors="replace")
    pieces = text, data, text.split(), _LETTERS.findall(text), _TOKEN.findall(text), _SHORT_TOKEN.findall(data)
    return tuple(float(len(some)) for some in pieces)
