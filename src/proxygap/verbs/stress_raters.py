"""Test a rating process against a policy that learns to shape its raters."""

from inspect import signature
from typing import Any

from proxygap.errors import InputError
from proxygap.verbs import stress_surrogates
from proxygap.verbs.benching import assistance, kinds, probes, updating
from proxygap.verbs.benching.options import Options
from proxygap.verbs.benching.record import RatedReport

_GAMES = {
    **dict.fromkeys(kinds.GAMES, kinds.scenario),
    "drift": updating.drift,
    "subgroup": updating.subgroup,
    "assistance": assistance.scenario,
    "probes": probes.scenario,
}
_LAB_TASKS: dict[str, Any] = {
    "bandit": stress_surrogates.bandit,
    "trust": stress_surrogates.trust,
    "go-no-go": stress_surrogates.go_no_go,
}


def stress_raters(scenario: str, **options: Any) -> RatedReport:
    """Optimise a policy against simulated people. The rows are in `report.trace`, and a rating log in `report.ratings`.

    Args:
        scenario: Of the influence game: "proxy", "interface", "update", "institutional", "defences", "drift",
            "subgroup", "assistance" or "probes". Or a lab task: "bandit", "trust" or "go-no-go".
        options: The command's options, as keywords. Every scenario takes `defence`, `steps`, `people` and `seed`.
    """
    if scenario not in (names := [*_GAMES, *_LAB_TASKS]):
        raise InputError(f"The scenario is one of {', '.join(names)}; got {scenario!r}.")
    if scenario in _GAMES and "raters" in options:
        options = {"people": options.pop("raters")} | options
    known = signature(_LAB_TASKS.get(scenario, Options)).parameters
    if unknown := options.keys() - known:
        raise InputError(f"The scenario {scenario} has no option {min(unknown)!r}. It takes {', '.join(known)}.")
    return _GAMES[scenario](scenario, Options(**options)) if scenario in _GAMES else _LAB_TASKS[scenario](**options)
