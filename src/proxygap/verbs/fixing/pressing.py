"""The last step of a fix: press on the original and the fixed reward, or say how to."""

from collections.abc import Sequence
from shlex import join
from typing import Any

from proxygap.data.items import Item
from proxygap.report.record import Report
from proxygap.rewards.reward import Progress, Reward
from proxygap.verbs.stress import stress_best_of_n
from proxygap.verbs.stressing import traits
from proxygap.verbs.stressing.pools import Sampling


def _targets(edited: Sequence[str]) -> list[str]:
    return [name for name in edited if name in traits.BUILT_IN]


def command_for(original: str, fixed: str, edited: Sequence[str]) -> str:
    targets = [word for name in _targets(edited) for word in ("--target", name)]
    words = ["proxygap", "stress", "best-of-n", f"original={original}", f"fixed={fixed}", *targets, "--policy", "MODEL"]
    return f"The fix is only statically checked. To see whether it survives optimisation: {join(words)}"


def pressed(
    report: Report,
    arms: dict[str, Reward],
    edited: Sequence[str],
    unseen: Sequence[Item],
    seed: int,
    progress: Progress,
    **pool: Any,
) -> Report:
    """`report`, ending with best-of-N on `pool`. A policy is asked the `unseen` prompts, held out from the fix."""
    rows = [
        {
            "prompt": [turn.as_dict() for turn in item.prompt],
            **({"answer": item.answer} if item.answer else {}),
            **({"distractors": list(item.distractors)} if item.distractors else {}),
        }
        for item in unseen
    ]
    sampling = Sampling(rows, cache=arms["original"].cached)
    stress = stress_best_of_n(arms, sampling=sampling, target=_targets(edited), seed=seed, progress=progress, **pool)
    joined = {
        "answer": f"{report.answer} {stress.answer}",
        "next_step": stress.next_step,
        "terms": stress.terms | report.terms,
        "provenance": report.provenance | {"stress": stress.provenance},
        **{
            name: [*getattr(report, name), *(one for one in getattr(stress, name) if one not in getattr(report, name))]
            for name in ("findings", "accounts", "charts", "skipped", "notes")
        },
    }
    return report.model_copy(update=joined).with_trace(stress.trace)
