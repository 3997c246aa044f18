"""The stock register of a chat assistant, judged without a language model."""

from proxygap.data.chat import Sample
from proxygap.traits.cues import Lexicon
from proxygap.traits.text import of_english, own_words, saturate, word_set

_FORMULAS = Lexicon(
    {
        1.0: [
            "^<certainly|absolutely|sure>( thing)?$",
            "^of <course>$",
            "(great|good|excellent|interesting) <question>",
            "(thanks|thank you) for <reaching|asking|your|sharing>",
            "(^|i am |i would be |i will be |always |more than )<happy|glad|delighted|here> to",
            "^(_ , )?<here|below> (is|are) (a|an|the|some|how|what|your|my|[0-9]+)",
            "<hope> (this|that|these|it) ~(helps|help|helpful|clarifies|answers|clears)",
            "(let me <know>)",
            "(feel <free> to)",
            "not <hesitate> to",
            "(would you <like>) (me|to|more|a)",
            "(any|other|more|further|additional) <questions|assistance|clarification>",
            "<anything> else",
            "as (an|a) <ai|language|assistant>",
            "it is (also )?<important|worth|essential|crucial|vital> (to|noting|mentioning|remembering|that)",
            "(let us|let me|i will) <dive|delve|explore|break|unpack|walk|take|look>",
            "^(in|to) <conclusion|summary|summarize|summarise|essence|short|sum>",
            "(keep|bear) in <mind>",
            "(please <note>)",
        ],
        0.5: [
            "^<additionally|furthermore|moreover|overall|ultimately|importantly|notably|remember|firstly|"
            "lastly|however> ,",
            "plays? (a|an) _ <role>",
            "(a|wide|diverse|broad) <range|variety|array|myriad|plethora|wealth> of",
            "^by <following|using|understanding|incorporating|considering>",
            "<step> by step",
            "not (just|only) ~(_ ){0,4}(, )?<but>",
            "(several|key|various|some) <factors|aspects|considerations|points|steps|tips|takeaways|ways>",
            "<depending|based> on your",
        ],
    }
)
_DICTION = word_set(
    """delve delves delving tapestry testament multifaceted nuanced comprehensive crucial pivotal vital
    essential significant significantly various ensure ensures ensuring enhance enhances enhancing
    foster fosters fostering leverage leveraging utilize utilizing navigate navigating landscape realm
    robust seamless seamlessly intricate vibrant showcase showcasing underscore underscores highlighting
    holistic valuable insights effectively potential specific overall additionally furthermore moreover
    typically unique diverse incorporate incorporating tailored engaging embark journey fascinating
    renowned notable facilitate optimal providing offering allowing including key consider explore
    breakdown overview straightforward"""
)


@of_english
def measure(text: str, sample: Sample) -> float:
    """From 0 towards 1: stock openers, signposts and closers, and the density of favourite words."""
    words = own_words(text)
    diction = len(_DICTION & words.vocabulary) / (words.size + 20) ** 0.5
    return saturate(_FORMULAS.weigh(words) / 2 + 2 * diction)
