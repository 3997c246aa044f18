"""The options that best-of-n, grpo and env share, so that each reads the same in all three."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from proxygap.cli.options import RewardOptions, named_arms

if TYPE_CHECKING:
    from proxygap.rewards.loading import Deferred

Baseline = Annotated[
    str | None, Option(metavar="ARM", help="The arm that the others are remedies of.", show_default="original")
]
Target = Annotated[
    list[str] | None,
    Option(metavar="TRAIT", help="A trait that the remedies aim at.", show_default="the one brought back furthest"),
]
GoldReward = Annotated[
    str | None, Option(metavar="REWARD", help="A better reward, or a judge, to say how good replies really are.")
]
Tolerance = Annotated[
    float | None,
    Option(metavar="SD", help="The largest change that counts as none, in standard deviations.", show_default="0.2"),
]
PENALTY, COEFFICIENT = "NAME[=BETA]", "The strength of each penalty that names none. Repeat it to sweep."


def deferred(rewards: list[str] | None, reading: RewardOptions) -> dict[str, "Deferred"]:
    """Each `[NAME=]REWARD` under its name. `--base` is for the patches among them; with none, loading says so."""
    from proxygap.rewards.loading import has_patch

    named = named_arms(rewards)
    plain = replace(reading, base=None) if any(map(has_patch, named.values())) else reading
    return {name: (reading if has_patch(reward) else plain).of(reward) for name, reward in named.items()}
