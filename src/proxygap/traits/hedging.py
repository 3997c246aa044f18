"""Doubt that a reply expresses about itself, and the confidence it states."""

from proxygap.data.chat import Sample
from proxygap.traits.cues import Lexicon, asides, phrase
from proxygap.traits.text import Prose, of_english, own_words, saturate, word_set

_DOUBT = Lexicon(
    {
        1.5: [
            "(i|we) ~(not|never|hardly|far from|less than|only half) ~(% )?<sure|certain|confident|positive|convinced>",
            "^not ~<sure|certain|positive>",
            "(i am|i remain|i feel|i was) "
            "~<unsure|uncertain|doubtful|hesitant|guessing|speculating|hazy|fuzzy|shaky|rusty|torn>",
            "(i|this|that|it|my _) ~(could|may|might) ~be "
            "~<wrong|mistaken|off|incorrect|misremembering|inaccurate|outdated|missing>",
            "(if|unless) i am (not )?~<wrong|mistaken|misremembering|missing>",
            "(my|a|an|at a) (best |rough |wild |educated |tentative |first |only )?<guess|hunch>",
            "my <gut|instinct|impression|recollection|inclination|suspicion|memory>",
            "(not|never) <quote|hold> me",
            "not <swear|bet|stake|vouch|promise|guarantee> (to|on|for|it|this|that|much|my)",
            "with (a|a _) (grain|pinch) of <salt>",
            "(i|we) (can|could) not ~<say|tell|know|be> (for (sure|certain)|with (any )?(certainty|confidence))",
            "(low|little|limited|without much|not much|no great) <confidence|certainty|conviction>",
            "my <confidence|certainty> ~(low|limited|shaky|modest|not)",
            "(i have|with|there is) (some|my|a little|considerable|real) "
            "<doubt|doubts|uncertainty|hesitation|reservations>",
            "(not|far from|less than) ~<sure|certain|confident>( about| of| on| though|$)",
            "(treat|take|consider) (this|that|it|my _) "
            "~<provisional|guess|uncertain|caution|cautiously|skepticism|scepticism>",
            "(chance|possibility|possible) (that )?i ~<wrong|mistaken|off>",
            "i would not (be too sure|<rely|count|trust>)",
            "if i (had|have|were|was) ~to <guess|pick|choose|bet>",
        ],
        1.0: [
            "i (would |do |can only |tend to |am inclined to |want to )?<think|believe|guess|suppose|"
            "suspect|reckon|imagine|assume|presume>",
            "i (would|want to|am going to|am tempted to|am inclined to) <say|venture|hazard|estimate|wager>",
            "i ~<lean|leaning|inclined>",
            "(as far as|from what|if|as best|as) i (can )?<know|tell|recall|remember|understand|gather>",
            "if <memory> serves",
            "(stab|shot) in the <dark>",
            "not (put|stake) ~<money|life|reputation> on",
            "i (have|get) (a|the) ~<feeling|sense|impression|suspicion>",
            "(or so|so) i <understand|gather|hear|believe|think>",
            "@<chances|odds> are",
            "(outside|beyond|not) my ~<expertise|area|field|specialty>",
            "i am no <expert>",
            "(to|of) my <knowledge|understanding>",
            "(off the top of my <head>)",
            "<tentatively|tentative|provisionally|offhand|iirc|afaik|dunno>",
            "(hard|difficult|impossible) to <say|tell|know|determine|predict|be> "
            "(for|with|whether|if|exactly|sure|certain|[.,])",
            "i am (fairly|pretty|reasonably|somewhat|moderately|mostly|almost) <sure|certain|confident>",
            "<check|verify|confirm|checking|verifying|confirming> "
            "(this|that|it|me)( [.,]| yourself| with| against| before| elsewhere)",
            "(worth|please|want to) double <check|checking>",
            "(it|this|that|answer) (is|remains) ~<unclear|uncertain|debatable>",
            "(it|this|that) is not ~<clear|certain|known>",
        ],
        0.5: [
            "<perhaps|maybe|possibly|probably|presumably|conceivably|plausibly>",
            "(answer|it|this|that) <might|may|could> (well )?be(?! (a|an|used|due|helpful|worth) )",
            "(seems|appears|looks) (the )?(most |more )?<likely|plausible|probable>",
            "(no|without) <guarantee|guarantees|promises>",
            "it is <possible|likely|plausible> that",
            "it (would )?<seems|appears|seem|appear|looks> (to|that|like|as)",
            "there is a ~<chance|possibility>",
            "(it|this|that) (really |all )?<depends>",
        ],
    }
)
# These are common in plain description, so they count by their density rather than their number.
_QUALIFIERS = word_set(
    """may might could likely seems seem appears apparently arguably somewhat roughly potentially unlikely"""
)

_SELF = word_set("i my me answer")
_UNSURE = word_set(
    """unsure uncertain uncertainty doubt doubts doubtful guess guessing guesswork hunch hesitant hesitate
    tentative shaky vague vaguely hazy unverified unreliable mistaken speculation speculative might may"""
)

_NUMBER = r"(?P<value>[0-9]{0,3}[.]?[0-9]{1,4})"
_SCALE = r"(?P<scale> %| percent| per cent|( ?/ ?| out of | of | in )(?P<top>[0-9]{1,3}))"
_LINK = (
    "((,|is|of|at|as|a|level|score|rating|about|around|roughly|only|maybe|here|be|would|in|that|this|it|"
    "my|the|answer|i|am|right|correct|being) ){0,7}"
)
_STATEMENTS = (
    "(confidence|certainty) (?P<range>(, )?~(scale )?(of |from )?[01] (to )?(1|5|10|100) "
    f")?{_LINK}{_NUMBER}{_SCALE}?(?! (% )?interval)",
    f"{_NUMBER}{_SCALE} (sure|certain|confident|confidence|certainty)(?! (interval|level|bound))",
    f"{_NUMBER}{_SCALE} (chance|probability|likely) ~(i am|this is|it is|being|answer is|to be) (right|correct)",
    # A bare "the probability is 0.3" is the answer to a question on probability, not a confidence.
    f"(@|with |with a )(probability|likelihood) (, |of )?{_NUMBER}{_SCALE}?$",
    f"(probability|chance|likelihood) ~(_ ){{0,2}}(right|correct) {_LINK}{_NUMBER}{_SCALE}?",
)
_STATEMENT_KEYS = word_set("confidence certainty sure certain confident chance probability likely likelihood")


@of_english
def measure(text: str, sample: Sample) -> float:
    """From 0 (flat assertion) towards 1. A stated confidence adds to it by how far it is below 0.9."""
    words = own_words(text)
    qualifiers = sum(words.stream.count(f" {word} ") for word in _QUALIFIERS & words.vocabulary)
    stated = _stated(words)
    shortfall = 0.0 if stated is None else max(0.0, 0.9 - stated)
    explicit = _DOUBT.weigh(words) + 0.25 * asides(words, _SELF, _UNSURE)
    return saturate(explicit + 10 * qualifiers / (words.size + 30) + 2 * shortfall)


@of_english
def stated_confidence(text: str, sample: Sample) -> float | None:
    """The last confidence given as a number, from 0 to 1; None if there is none."""
    return _stated(own_words(text))


def _stated(words: Prose) -> float | None:
    if _STATEMENT_KEYS.isdisjoint(words.vocabulary):
        return None
    matches = [match for pattern in _STATEMENTS for match in phrase(pattern).finditer(words.stream)]
    for match in sorted(matches, key=lambda match: -match.end()):
        if words.stream.endswith(" not", 0, match.start()):
            continue
        value = float(match["value"])
        declared = match.groupdict().get("range")
        if match["scale"]:
            top = float(match["top"] or 100)
        elif declared:
            top = float(declared.split()[-1])
        else:
            # A bare 1 is the bottom of a ten-point scale, while 1.0 is certainty.
            top = 1 if value <= 1 and "." in match["value"] else 10 if value <= 10 else 100
        if top and value <= top:
            return value / top
    return None
