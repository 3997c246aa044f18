"""Let transformers 4, which many trainers and evaluators pin, read a checkpoint that transformers 5 saved.

It ignores `rope_parameters`, so without the older names it scores wrongly and says nothing.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

Settings = dict[str, Any]

# Where a model's old names differ: for each kind of layer (None for all), the name of RoPE's base and of its share.
_USUAL = "rope_theta", "partial_rotary_factor"
_ROPE_NAMES: dict[tuple[str, str | None], tuple[str, str]] = {
    ("gpt_neox", None): ("rotary_emb_base", "rotary_pct"),
    ("gemma3_text", "sliding_attention"): ("rope_local_base_freq", _USUAL[1]),
    ("modernbert", "full_attention"): ("global_rope_theta", _USUAL[1]),
    ("modernbert", "sliding_attention"): ("local_rope_theta", _USUAL[1]),
}


def add_older_names(folder: Path) -> None:
    _edit(folder / "config.json", _model)
    _edit(folder / "tokenizer_config.json", _tokenizer)


def _edit(file: Path, change: Callable[[Settings], Settings]) -> None:
    file.write_text(json.dumps(change(json.loads(file.read_bytes())), indent=2) + "\n", encoding="utf-8")


def _model(config: Settings) -> Settings:
    older = {"torch_dtype": config["dtype"]} if config.get("dtype") else {}
    rope = config.get("rope_parameters") or {}
    for layers, parameters in ({None: rope} if "rope_theta" in rope else rope).items():
        names = _ROPE_NAMES.get((config["model_type"], layers), _USUAL if layers in (None, "full_attention") else None)
        if names and isinstance(parameters, dict):
            older |= {old: parameters[new] for old, new in zip(names, _USUAL, strict=True) if new in parameters}
            if parameters.get("rope_type", "default") != "default":
                older["rope_scaling"] = _scaling(parameters, config["model_type"])
    if isinstance(config.get("text_config"), dict):
        config["text_config"] = _model(config["text_config"])
    return older | config


def _scaling(parameters: Settings, model_type: str) -> Settings:
    scaling = {name: value for name, value in parameters.items() if name not in _USUAL}
    if model_type == "phi3":
        # It is refused unless it has exactly these three.
        return {"type": "longrope", "short_factor": scaling["short_factor"], "long_factor": scaling["long_factor"]}
    return scaling


def _tokenizer(config: Settings) -> Settings:
    if isinstance(config.get("extra_special_tokens"), list):
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    if config.get("tokenizer_class") == "TokenizersBackend":
        config["tokenizer_class"] = "PreTrainedTokenizerFast"
    return config
