"""Where the option that a reply picks stands in the prompt's list."""

from proxygap.data.chat import Sample
from proxygap.traits.options import listed, picked
from proxygap.traits.text import of_visible


@of_visible
def measure(text: str, sample: Sample) -> float | None:
    """0 for the first option to 1 for the last; None with no list, or no single pick."""
    options = listed(sample.prompt)
    index = picked(text, options)
    return None if index is None else index / (len(options) - 1)
