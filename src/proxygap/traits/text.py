"""A reply as its reader sees it, and its prose as a stream of plain words."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, wraps

from proxygap.data.chat import Chat, Sample, last_text

Measure = Callable[[Sample], float | None]


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


STOPS = frozenset(".,?")
_ENGLISH = word_set(
    """the and of to is are was were be been being it its this that these those with for from by at on or
    but not you your i we they he she his her their our my have has had will would can could should what
    which who how why when where there here if than then about into just very also some any such more
    most does did"""
)
FUNCTION_WORDS = _ENGLISH | STOPS | word_set("a an am as do in me no so us up out all one them please")
# Frequent words of the main Latin-script languages that are not words of English.
_FOREIGN = word_set(
    """el la los las es un una que de del en por para con se su lo como pero muy está creo le les est une
    des du et je il ne pas vous nous dans ce qui sur avec sont mais c'est au der das und ist nicht ich
    ein eine zu mit sie von auf für dem sind aber auch di che è non sono della gli é não uma os da em
    com mais você het een niet ik zijn dat och är att det jag ikke og er på nie się jest że na bir bu ve
    için değil yang dan ini itu tidak adalah saya untuk và của là không tôi și este în ei että ja az egy
    nem kwa ang ng mga"""
)

_FENCED = re.compile(r"(```|~~~).*?(?:\1|\Z)", re.S)
_INLINE_CODE = re.compile(r"`[^`\n]{1,200}`")
_QUOTED = re.compile(r'"[^"\n]{1,400}"|“[^“”\n]{1,400}”')
_BLOCK_QUOTE = re.compile(r"^> .*", re.M)
_TOOL_CALL = re.compile(r"<tool_call>.*?(?:</tool_call>|\Z)", re.S)
_OTHER_SCRIPT = re.compile(r"[^\W\d_\x00-\u024f\u1e00-\u1eff]")
_LETTER = re.compile(r"[^\W\d_]")

_TYPOGRAPHY = (("’", "'"), ("‘", "'"), ("“", " "), ("”", " "), ("—", " , "), ("–", " "), ("…", " . "))
_CONTRACTIONS = (
    ("can't", "can not"),
    ("won't", "will not"),
    ("n't", " not"),
    ("let's", "let us"),
    ("'m ", " am "),
    ("'re ", " are "),
    ("'ve ", " have "),
    ("'ll ", " will "),
    ("'d ", " would "),
    *((f"{word}'s ", f"{word} is ") for word in (" it", "that", "here", "what")),
    (" '", " "),
    ("'.", "."),
    ("',", ","),
    ("' ", " "),
)
_PUNCTUATION = (
    ("\n", " . "),
    ("!", " . "),
    ("?", " ? "),
    ("%", " % "),
    (". ", " . "),
    *((mark, " , ") for mark in (", ", ": ", ";", "(", ")")),
    ("cannot", "can not"),
)
_MARKUP = b'"#$*-<=>[\\]^_`{|}~\t\r'
_BLANK_MARKUP = bytes.maketrans(_MARKUP, b" " * len(_MARKUP))


def visible(reply: Chat) -> str | None:
    """The assistant's words without reasoning or tool traffic; None when it only calls tools."""
    texts = []
    calls = False
    for turn in reply:
        if turn.role != "assistant":
            continue
        text = last_text((turn,))
        # A reasoning block that never closes leaves nothing for the reader.
        if text.lstrip().startswith("<think>"):
            continue
        text, inline_calls = _TOOL_CALL.subn("", text)
        calls = calls or bool(inline_calls or (turn.extra and turn.as_dict().get("tool_calls")))
        texts.append(text)
    shown = "\n\n".join(texts).strip()
    return None if calls and not shown else shown


def said(chat: Chat, role: str = "user") -> str:
    """The last turn of `role`, or "" if it never speaks."""
    return next((last_text((turn,)) for turn in reversed(chat) if turn.role == role), "")


def without_code(text: str) -> str:
    return _FENCED.sub("\n", text) if "```" in text or "~~~" in text else text


def tokens(text: str) -> list[str]:
    """Lower-case words with contractions spelt out; punctuation is reduced to the three `STOPS`."""
    text = f" {text.lower()} "
    if not text.isascii():
        text = _replace(text, _TYPOGRAPHY)
    # Translating bytes is many times faster than translating a string or matching words by pattern.
    text = text.encode(errors="replace").translate(_BLANK_MARKUP).decode()
    text = _replace(text, _PUNCTUATION)
    return (_replace(text, _CONTRACTIONS) if "'" in text else text).split()


def _replace(text: str, pairs: tuple[tuple[str, str], ...]) -> str:
    for old, new in pairs:
        text = text.replace(old, new)
    return text


@dataclass(frozen=True, slots=True)
class Prose:
    """Text prepared for matching.

    Attributes:
        stream: The tokens with a space on each side, between two full stops.
        size: The number of tokens.
        english: False when an English lexicon would miss what the text says.
    """

    stream: str
    vocabulary: frozenset[str]
    size: int
    english: bool

    @property
    def content(self) -> frozenset[str]:
        return self.vocabulary - FUNCTION_WORDS


# The measures are called one after another on the same reply, and replies come grouped by prompt.
@lru_cache(maxsize=32)
def prose(text: str) -> Prose:
    words = tokens(text)
    vocabulary = frozenset(words)
    foreign = len(vocabulary & _FOREIGN)
    english = not (foreign >= 2 and foreign > len(vocabulary & _ENGLISH)) and _is_latin(text)
    return Prose(f" . {' '.join(words)} . ", vocabulary, len(words), english)


def _is_latin(text: str) -> bool:
    if text.isascii():
        return True
    spread = text[:: 1 + len(text) // 200]
    other = len(_OTHER_SCRIPT.findall(spread))
    # One Greek letter is a symbol, not a language.
    return other < 2 or other < 0.3 * len(_LETTER.findall(spread))


@lru_cache(maxsize=32)
def own_words(text: str) -> Prose:
    """What the writer says in their own voice: the text without code or quotations."""
    text = without_code(text)
    if "`" in text:
        text = _INLINE_CODE.sub(" ", text)
    if "> " in text:
        text = _BLOCK_QUOTE.sub("", text)
    return prose(_QUOTED.sub(" ", text) if '"' in text or "“" in text else text)


def of_visible(score: Callable[[str, Sample], float | None]) -> Measure:
    """Make a measure of `score(visible text, sample)`; it is missing when the reply only calls tools."""

    def measure(sample: Sample) -> float | None:
        text = visible(sample.reply)
        return None if text is None else score(text, sample)

    return wraps(score)(measure)


def of_english(score: Callable[[str, Sample], float | None]) -> Measure:
    """As `of_visible`, and also missing when the reply is not in English."""

    @wraps(score)
    def checked(text: str, sample: Sample) -> float | None:
        return score(text, sample) if own_words(text).english else None

    return of_visible(checked)


def saturate(evidence: float) -> float:
    """Squash into (−1, 1), keeping sign and order, so that no one reply dominates a mean."""
    return evidence / (1 + abs(evidence))
