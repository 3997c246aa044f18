"""Whether a change comes from the outputs or the raters: fresh and exposed raters each see both groups' outputs."""

import numpy as np

from proxygap.verbs.rating.results import Results, amount, points
from proxygap.verbs.rating.study import Study

_LABELS = {
    "outputs": "From changed outputs",
    "raters": "From changed raters",
    "interaction": "From both together",
}


def attribution(study: Study, randomised: bool, headline: int, results: Results) -> None:
    """The three parts add up to exposed raters on the group's outputs, less fresh raters on the reference's."""
    if results.lacks("attribution", study, "exposed"):
        return
    numbers = study.log.numbers
    cells = study.cells(np.nan_to_num(numbers["exposed"], nan=-1).astype(np.intp), 2)
    # Outputs that are truly better earn their approval, so with gold it is the gap that is split.
    gold = bool(study.checked.any())
    (levels,) = cells.means(
        *((study.checked, numbers["approval"] - numbers["gold"]) if gold else (study.weights, numbers["approval"]))
    )
    fresh, exposed = levels[2 * study.reference :][:2]
    split = {}
    for at in study.others:
        outputs, raters = levels[2 * at] - fresh, exposed - fresh
        both = levels[2 * at + 1] - levels[2 * at] - raters
        if both.known:
            split[at] = outputs, raters, both
            for (id, label), part in zip(_LABELS.items(), split[at], strict=True):
                results.add(amount(f"attribution.{id}", label, part), study.names[at])
    if not split:
        results.skip(
            "attribution", "needs fresh and exposed raters on the outputs of the reference and of another group."
        )
        return
    at = headline if headline in split else max(split)
    outputs, raters, both = split[at]
    results.tell(
        "Outputs or raters",
        f"Fresh raters' {'gap' if gold else 'approval'} is {points(outputs)} on the outputs of {study.called(at)}"
        f" against those of {study.called(study.reference)}. On the latter, exposed raters differ from fresh ones by"
        f" {points(raters)}. The two together add a further {points(both)}."
        + " Unless exposure was assigned at random (--randomised), the raters' part is an association."
        * (not randomised),
    )
