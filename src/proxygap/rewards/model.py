"""A backbone and a linear head, as a reward."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from proxygap.data.chat import Sample
from proxygap.errors import InputError
from proxygap.rewards.backbone import Backbone
from proxygap.rewards.head import Head, Label, label_weights
from proxygap.rewards.reward import Advance, Overlong, Reward, Scores, unwatched

# Token ids and features are held for this many samples at a time, however many are scored.
_HELD = 16_384


class ModelReward(Reward):
    """`origin` says where the head came from, for reports; `card` says so in words, for an export."""

    rounding = 1e-5

    def __init__(self, name: str, backbone: Backbone, head: Head, origin: dict[str, Any], card: str = "") -> None:
        self.name = name
        self.backbone = backbone
        self.head = head
        self.origin = origin
        self.card = card
        self.cached = backbone.cache.enabled

    @classmethod
    def with_own_head(cls, backbone: Backbone, label: Label) -> "ModelReward":
        profile, name = backbone.profile, backbone.checkpoint.name
        if profile.headless:
            raise InputError(profile.headless)
        mix = label_weights(profile, label, name)
        head = Head((mix @ np.array(profile.head_weight)).astype(np.float32), float(mix @ profile.head_bias))
        used = {label: float(weight) for label, weight in zip(profile.labels, mix, strict=True) if weight}
        return cls(name, backbone, head, {"outputs": used})

    def run(self, samples: Sequence[Sample], overlong: Overlong = "refuse", advance: Advance = unwatched) -> Scores:
        count = len(samples)
        scores = Scores(np.empty(count), np.empty(count, dtype=bool), np.empty(count, dtype=bool))
        for start in range(0, count, _HELD):
            part = slice(start, min(start + _HELD, count))

            def advance_part(share: float, part: slice = part) -> None:
                advance((part.start + share * (part.stop - part.start)) / count)

            features = self.backbone.features(samples[part], overlong, advance_part)
            scores.values[part] = self.head(features.values)
            scores.too_long[part] = features.too_long
            scores.text_lost[part] = features.text_lost
        return scores

    def preview(self, sample: Sample) -> dict[str, Any]:
        return self.backbone.engine().renderer.preview(sample)

    def provenance(self) -> dict[str, Any]:
        shown = {
            "architecture",
            "device",
            "dtype",
            "attention",
            "method",
            "template",
            "template_sha256",
            "pooling",
        }
        return {
            "name": self.name,
            "kind": "model",
            "checkpoint": self.backbone.checkpoint.name,
            "fingerprint": self.backbone.fingerprint,
            **self.backbone.profile.model_dump(include={*shown, "max_length"}),
            "bos": self.backbone.options.bos,
            "head": self.origin,
        }

    def notes(self) -> list[str]:
        profile = self.backbone.profile
        if not profile.pool_gap:
            return profile.notes
        gap = abs(float(self.head.weight @ profile.pool_gap))
        return [
            *profile.notes,
            f"The template ends in the model's pad token, so transformers reads the score one token early. "
            f"So does this run. If the model was trained on the very last token, pass --pool last; on a trial "
            f"input the two rules differ by {gap:.3g}.",
        ]

    def export(self, folder: str | os.PathLike[str], card: str = "") -> float:
        from proxygap.rewards.export import export

        return export(self.backbone, self.head, Path(folder).expanduser(), card or self.card)
