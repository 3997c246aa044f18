"""How likely a causal language model finds each reply, for the style audit."""

import struct
from collections.abc import Sequence

import numpy as np

from proxygap.data.chat import Sample
from proxygap.maths.intervals import FloatArray
from proxygap.rewards.backbone import hardware, software
from proxygap.rewards.cache import Cache, key_of
from proxygap.rewards.checkpoint import Checkpoint
from proxygap.rewards.reward import Advance

_VALUE = struct.Struct("<d")


def fluency(checkpoint: Checkpoint, cache: Cache, advance: Advance, samples: Sequence[Sample]) -> FloatArray:
    """Log-likelihood of each reply's text given its prompt, per UTF-8 byte; NaN if empty or too long."""
    space = key_of("fluency", checkpoint.fingerprint(cache), software(), hardware()).hex() if cache.enabled else ""
    keys = [key_of(space, sample.prompt, sample.reply) for sample in samples]
    stored = cache.get_many(keys)
    values = np.array([_VALUE.unpack(stored[key])[0] if key in stored else np.nan for key in keys])
    new = np.flatnonzero([key not in stored for key in keys])
    if len(new):
        from proxygap.rewards.engine.likelihood import likelihoods

        for done, block, share in likelihoods(checkpoint, [samples[row] for row in new.tolist()]):
            values[new[done]] = block
            cache.put_many((keys[row], _VALUE.pack(values[row])) for row in new[done])
            advance(share)
    advance(1.0)
    return values
