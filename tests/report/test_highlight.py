import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxygap.report.highlight import compare

STORY = " ".join(f"The step {i} is in the list of the steps." for i in range(300))


@pytest.mark.parametrize(
    ("first", "second", "marked"),
    [
        ("It is 41.", "It is 42.", (["41"], ["42"])),
        ("42", "I think 42, or so", ([], ["I think", ", or so"])),
        ("the answer", "the **answer**", ([], ["**", "**"])),
        ("a b", "a\n\nb", ([" "], ["\n\n"])),
        ("Yes.", "Yes. It ends here.", ([], ["It ends here."])),
        ("A cat.", "A note. A cat.", ([], ["A note."])),
        ("", "Yes.", ([], ["Yes."])),
        ("Same.", "Same.", ([], [])),
        (f"{STORY} It is 41. {STORY}", f"{STORY} It is 42. {STORY}", (["41"], ["42"])),
        (f"Sure! {STORY}", f"{STORY} Thanks.", (["Sure!"], ["Thanks."])),
    ],
    ids=range(10),
)
def test_only_the_differences_are_marked(first, second, marked):
    assert tuple([piece.text for piece in side if piece.differs] for side in compare(first, second)) == marked


@given(st.text("ab .\n*é"), st.text("ab .\n*é"))
def test_no_character_is_lost(first, second):
    assert ["".join(piece.text for piece in side) for side in compare(first, second)] == [first, second]


def test_text_too_repetitive_to_align_is_marked_whole():
    first, second = "A. " + "No. " * 20_000 + "B.", "C. " + "No. " * 20_000 + "D."
    assert compare(first, second) == ([(first, True)], [(second, True)])
