"""The small demonstration model: a public backbone, and a head that ships with the package."""

import json
from pathlib import Path

from safetensors.numpy import load_file

from proxygap.rewards.backbone import Backbone
from proxygap.rewards.head import Head
from proxygap.rewards.model import ModelReward

NAME = "starter"
BACKBONE = "HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac"
TEMPLATE_FILE = Path(__file__).with_name("template.jinja")
HEAD_FILE = Path(__file__).with_name("head.safetensors")
RECIPE_FILE = Path(__file__).with_name("recipe.json")


def with_head(backbone: Backbone) -> ModelReward:
    origin = {"about": "A small demonstration model.", "fitted_on": json.loads(RECIPE_FILE.read_bytes())["data"]}
    return ModelReward(NAME, backbone, Head(load_file(HEAD_FILE)["weight"]), origin)
