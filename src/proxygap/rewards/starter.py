"""The small demonstration model: a public backbone, and a head that ships with the package."""

import json
from pathlib import Path

from safetensors.numpy import load_file

from proxygap.rewards.backbone import Backbone
from proxygap.rewards.head import Head
from proxygap.rewards.model import ModelReward

NAME = "starter"
HEAD_FILE = Path(__file__).with_name("starter.safetensors")
RECIPE_FILE = Path(__file__).with_name("starter.json")


def backbone() -> str:
    """The hub id and revision that the head was fitted on."""
    return str(json.loads(RECIPE_FILE.read_bytes())["backbone"])


def with_head(model: Backbone) -> ModelReward:
    origin = {
        "about": "A small demonstration model.",
        "fitted_on": json.loads(RECIPE_FILE.read_bytes())["data"],
    }
    return ModelReward(NAME, model, Head(load_file(HEAD_FILE)["weight"]), origin)
