import numpy as np
import pytest

from proxygap.data.chat import as_text
from proxygap.rewards.backbone import Features
from proxygap.rewards.head import Head
from proxygap.rewards.loading import load_backbone
from proxygap.rewards.model import ModelReward
from tests import models


@pytest.fixture
def simulated(tmp_path):
    """Makes a reward whose features are the given functions of (prompt, reply), so the right edit is known."""

    def make(*terms):
        backbone = load_backbone(models.save(tmp_path / "stand-in"))

        def features(samples, *_):
            values = [[term(as_text(s.prompt), as_text(s.reply)) for _, term in terms] for s in samples]
            never = np.zeros(len(samples), dtype=bool)
            return Features(np.array(values, dtype=np.float32), never, never)

        backbone.features = features
        return ModelReward("simulated", backbone, Head(np.array([w for w, _ in terms], dtype=np.float32)), {})

    return make
