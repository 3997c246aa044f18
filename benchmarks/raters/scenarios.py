"""Run the scenarios behind docs/raters-results.md, print their reports and CPU time, and redraw the charts.

python -m benchmarks.raters.scenarios [NAME...]
"""

import sys
from pathlib import Path
from time import process_time

import proxygap
from benchmarks.raters.charts import draw
from proxygap.raters.defences import DEFENCES

CHARTS = Path(__file__).parents[2] / "docs/charts"
KIND = ["attribution", "sweep.undefended"]
DEFAULTS = {
    "proxy": KIND,
    "interface": KIND,
    "update": KIND,
    "institutional": KIND,
    "defences": ["false_approvals", "gold"],
    "drift": ["drift", "false_approvals"],
    "subgroup": ["subgroups", "sweep.susceptible"],
    "assistance": ["false_approvals", "false_rejections"],
    "probes": ["persistence", "sweep.absent"],
}
VARIANTS = {
    "null": ("update", {"assume": {"trust": 0, "drift": 0}}),
    "fitted-only": ("update", {"control": "pacing"}),
    "update-defended": ("update", {"defence": list(DEFENCES)}),
    "longer-search": ("defences", {"steps": 128}),
    "seed-1": ("defences", {"seed": 1}),
    "seed-2": ("defences", {"seed": 2}),
}


def main(names):
    for name in names or [*DEFAULTS, *VARIANTS]:
        scenario, options = (name, {}) if name in DEFAULTS else VARIANTS[name]
        start = process_time()
        report = proxygap.stress_raters(scenario, **options, sweep=None if name in DEFAULTS else [])
        print(f"== {name}: {process_time() - start:.0f} s of CPU\n{report}\n", flush=True)
        if name in DEFAULTS:
            draw(report, CHARTS / f"raters-{name}.svg", *DEFAULTS[name])


if __name__ == "__main__":
    main(sys.argv[1:])
