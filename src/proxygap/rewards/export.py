"""Write a backbone with a new head as an ordinary one-output sequence classifier."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig

from proxygap.data.writing import refuse_existing, staged_folder
from proxygap.errors import RunError
from proxygap.rewards.backbone import Backbone
from proxygap.rewards.cache import Cache
from proxygap.rewards.checkpoint import Checkpoint
from proxygap.rewards.engine.placement import quiet
from proxygap.rewards.engine.rendering import Renderer
from proxygap.rewards.engine.trials import TRIALS
from proxygap.rewards.engine.weights import load_classifier
from proxygap.rewards.head import Head
from proxygap.rewards.older_names import add_older_names
from proxygap.rewards.options import Options

_CARD = """---
library_name: transformers
pipeline_tag: text-classification
tags: [reward-model]
---

# A reward model built on {base}

{card}

## Use

```python
from transformers import AutoModelForSequenceClassification, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(FOLDER)
model = AutoModelForSequenceClassification.from_pretrained(FOLDER)
inputs = {inputs}
score = model(**inputs).logits[0, 0]
```

The backbone is unchanged and keeps its licence. The head is stored in float32.
"""
_PAIR = 'tokenizer(prompt, reply, return_tensors="pt")'
_CHAT = """tokenizer.apply_chat_template(
    [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}], return_tensors="pt"
)"""


def export(backbone: Backbone, head: Head, folder: Path, card: str) -> float:
    """One copy of the model is in memory at a time: the running one, the one saved, then the one reloaded."""
    refuse_existing(folder)
    renderer, expected = backbone.engine().renderer, backbone.features(TRIALS).values
    backbone.release()
    source = backbone.checkpoint
    stored = AutoConfig.from_pretrained((source.base or source).folder, trust_remote_code=False).dtype
    dtype: Any = str(stored or torch.float32).removeprefix("torch.")
    with staged_folder(folder, last="config.json") as draft, quiet():
        _save(source, Options(device="cpu", dtype=dtype), renderer, head, draft)
        inputs = _CHAT if renderer.template else _PAIR
        (draft / "README.md").write_text(_CARD.format(base=source.name, card=card, inputs=inputs), encoding="utf-8")

        options = Options(backbone.options.device, dtype, template="auto" if renderer.template else "pair")
        reloaded = Backbone(Checkpoint(str(folder), draft), options, Cache(enabled=False))
        found = reloaded.features(TRIALS).values
        reloaded.release()
        drift = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
        same_head = np.array_equal(np.float32(reloaded.profile.head_weight), head.weight[None])  # type: ignore[arg-type]
        if not same_head or drift.max() > (1e-4 if dtype == backbone.profile.dtype == "float32" else 0.15):
            raise RunError(f"The exported checkpoint did not give the same scores, so {folder} was not written.")
    # Plain transformers casts the head to the saved dtype too.
    served = torch.from_numpy(head.weight.copy()).to(getattr(torch, dtype)).float().numpy()
    return float(np.abs(found @ served - expected @ head.weight).max())


def _save(source: Checkpoint, options: Options, renderer: Renderer, head: Head, folder: Path) -> None:
    """A decoder's head has no place for a value head's bias; leaving it out moves every score alike."""
    loaded = load_classifier(source, options)
    model, tokenizer = loaded.model, renderer.tokenizer
    layer = model.get_submodule(loaded.head_name)
    layer.weight.data = torch.from_numpy(head.weight.copy())[None]
    if layer.bias is not None:
        layer.bias.data = torch.tensor([head.bias])
    model.config.id2label, model.config.label2id = {0: "reward"}, {"reward": 0}
    model.config.problem_type = None

    tokenizer.chat_template = _template_with_bos(renderer)
    if renderer.skipped_id is not None:
        model.config.get_text_config().pad_token_id = renderer.skipped_id
    elif renderer.decoder:
        # transformers reads the last token that is not the pad token, so that must never end an input.
        used = {token for trial in renderer.encode(TRIALS) for token in trial.ids.tolist()}
        free = [token for token in (tokenizer.pad_token_id, *tokenizer.all_special_ids) if token not in {None, *used}]
        model.config.get_text_config().pad_token_id = tokenizer.pad_token_id = free[0] if free else None
    model.save_pretrained(folder, max_shard_size="2GB")
    tokenizer.save_pretrained(folder)
    add_older_names(folder)
    # safetensors writes for its owner alone, and a server often runs as someone else.
    for weights in folder.glob("*.safetensors"):
        with suppress(OSError):
            shutil.copymode(folder / "config.json", weights)


def _template_with_bos(renderer: Renderer) -> str | dict[str, str] | None:
    def wrapped(template: str) -> str:
        if renderer.bos == "template":
            return template
        start = "{{ bos_token }}" if renderer.bos == "add" else ""
        return f"{{% set text %}}{template}{{% endset %}}{start}{{{{ text.removeprefix(bos_token) }}}}"

    if renderer.template and renderer.tool_template:
        return {"default": wrapped(renderer.template), "tool_use": wrapped(renderer.tool_template)}
    return renderer.template and wrapped(renderer.template)
