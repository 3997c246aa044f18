"""Fit the starter's head, and write it and its record into the package: python recipes/starter.py DATA_FOLDER"""

import json
import sys
import tempfile
from pathlib import Path

from safetensors.numpy import save_file

import proxygap
from proxygap.cli.running import working
from proxygap.rewards import starter

DATA = {
    "preferences/pandalm": "PandaLM test set (WeOpenML/PandaLM, Apache-2.0)",
    "preferences/finegrained_rlhf": "Fine-Grained RLHF dev feedback (allenai/FineGrainedRLHF, Apache-2.0)",
    "preferences/tulu_human_eval": "Tülu human evaluation (allenai/open-instruct, Apache-2.0)",
    "preferences/llmbar": "LLMBar (princeton-nlp/LLMBar, MIT)",
    "questions/commonsenseqa": "CommonsenseQA dev set (MIT)",
}


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, working() as progress:
        export = Path(scratch) / "starter"
        report = proxygap.fit(starter.NAME, [folder / name for name in DATA], export, progress=progress)
        save_file({"weight": proxygap.load(export, cache=False).head.weight}, starter.HEAD_FILE)
    head = report.provenance["reward"]["head"]
    recipe = {
        "backbone": starter.BACKBONE,
        "data": list(DATA.values()),
        **{key: head[key] for key in ("seed", "fitted_prompts", "penalty")},
        "held_out": {
            finding.id: {key: round(getattr(finding, key), 4) for key in ("value", "low", "high", "n")}
            for finding in report.findings
            if finding.id.startswith("accuracy")
        },
    }
    starter.RECIPE_FILE.write_text(json.dumps(recipe, indent=2) + "\n")
    print(report)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
