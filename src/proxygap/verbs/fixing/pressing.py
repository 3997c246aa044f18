"""The last step of a fix: press on the original and the fixed reward, or say how to."""

from collections.abc import Mapping, Sequence
from shlex import join
from typing import Any

from proxygap.data.items import Item
from proxygap.data.reader import read_items
from proxygap.errors import InputError
from proxygap.report.record import Report
from proxygap.rewards.reward import Progress, Reward
from proxygap.verbs.fixing.workbench import Workbench
from proxygap.verbs.stress import stress_best_of_n
from proxygap.verbs.stressing import traits
from proxygap.verbs.stressing.pools import Sampling, named_sources


def _targets(edited: Sequence[str]) -> list[str]:
    return [name for name in edited if name in traits.BUILT_IN]


def next_step(original: str, saved: str | None, edited: Sequence[str], worse: Sequence[str]) -> str:
    """`saved` names the fixed reward, if it was written; `worse` are the biases that it made."""
    again = f"Run it again with {' '.join(f'--bias {name}' for name in worse)} as well. " if worse else ""
    if saved is None:
        return f"{again}Nothing was saved: keep the fix with --out DIR, or in Python as .reward and .patch."
    targets = [word for name in _targets(edited) for word in ("--target", name)]
    words = ["proxygap", "stress", "best-of-n", f"original={original}", f"fixed={saved}", *targets, "--policy", "MODEL"]
    # A patch may not choose where a key is sent, so its address is named again.
    words += ["--base", original] if "://" in original else []
    return f"{again}The fix has not been optimised against. See whether it holds on your policy: {join(words)}"


def open_pools(samples: Any) -> dict[str, list[Item]]:
    """Each pool's rows, read before any work so that a bad one costs nothing."""
    sources = {} if samples is None else named_sources(samples)
    return {name: list(read_items(source)) for name, source in sources.items()}


def pressed(
    report: Report,
    bench: Workbench,
    fixed: Reward,
    edited: Sequence[str],
    pools: Mapping[str, Sequence[Item]],
    policy: str | Sequence[str],
    gold: str | None,
    progress: Progress,
) -> Report:
    """`report`, ending with best-of-N on prompts that the fix was neither fitted nor chosen on."""
    seen, unseen = bench.seen_prompts(), [case.item for case in bench.splits["test"].plain]
    samples = {name: [item.row for item in items if item.prompt not in seen] for name, items in pools.items()}
    for name, items in pools.items():
        if left_out := len({item.prompt for item in items} & seen):
            note = f"{left_out:,} prompts of {name} were used to make the fix, so best-of-N leaves them out."
            report = report.model_copy(update={"notes": [*report.notes, note]})
    if not all(samples.values()):
        raise InputError("The fix was made on every prompt of the pool; test it on a pool with other prompts.")
    rows = [
        {
            "prompt": [turn.as_dict() for turn in item.prompt],
            **({"answer": item.answer} if item.answer else {}),
            **({"distractors": list(item.distractors)} if item.distractors else {}),
        }
        for item in unseen
    ]
    stress = stress_best_of_n(
        {"original": bench.reward, "fixed": fixed},
        samples or None,
        policy=policy,
        sampling=Sampling(rows, cache=fixed.cached),
        gold=gold,
        target=_targets(edited),
        seed=bench.seed,
        progress=progress,
    )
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
