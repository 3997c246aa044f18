"""Features of samples at a model's head: from the cache where possible, else by running the model."""

import gc
import os
import platform
import struct
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from proxygap.data.chat import Sample
from proxygap.errors import InputError, RunError
from proxygap.rewards.cache import Cache, key_of
from proxygap.rewards.checkpoint import Checkpoint
from proxygap.rewards.options import Options
from proxygap.rewards.profile import Profile
from proxygap.rewards.reward import Advance, Overlong, unwatched

if TYPE_CHECKING:
    from proxygap.rewards.engine.engine import Engine

# A cache entry: token count and whether text was lost, then float32 features unless the input was too long.
_ENTRY = struct.Struct("<II")


@dataclass(frozen=True)
class Features:
    """`values` has one float32 row per sample, NaN where the sample was too long."""

    values: NDArray[np.float32]
    too_long: NDArray[np.bool_]
    text_lost: NDArray[np.bool_]


def software() -> list[str]:
    """The code that turns text into numbers, for cache keys. Ours goes by its source, not by its version."""
    engine = [
        *sorted(Path(__file__).with_name("engine").glob("*.py")),
        Path(__file__).with_name("profile.py"),
    ]
    ours = key_of([file.read_text(encoding="utf-8") for file in engine]).hex()
    return [
        ours,
        *(version(package) for package in ("proxygap", "torch", "transformers", "tokenizers", "peft")),
    ]


def hardware() -> list[object]:
    """What the choice of device depends on, as far as it can be seen without torch."""
    accelerators = [path.name for pattern in ("nvidia[0-9]*", "kfd", "dxg") for path in Path("/dev").glob(pattern)]
    return [platform.system(), platform.machine(), bool(accelerators), os.environ.get("CUDA_VISIBLE_DEVICES")]


class Backbone:
    """A checkpoint read in one way. The model is loaded only when something is not in the cache."""

    def __init__(self, checkpoint: Checkpoint, options: Options, cache: Cache) -> None:
        self.checkpoint = checkpoint
        self.options = options
        self.cache = cache
        self._engine: Engine | None = None
        stored = cache.get(self._profile_key()) if cache.enabled else None
        self.profile = Profile.model_validate_json(stored) if stored else self.engine().profile

    @cached_property
    def fingerprint(self) -> str:
        return self.checkpoint.fingerprint(self.cache)

    def engine(self) -> "Engine":
        if self._engine is None:
            from proxygap.rewards.engine.engine import Engine

            if self.cache.enabled and self.checkpoint.fingerprint(self.cache) != self.fingerprint:
                raise RunError(f"The files of {self.checkpoint.name} changed after it was loaded; load it again.")
            self._engine = Engine(self.checkpoint, self.options)
            self.profile = self._engine.profile
            if self.cache.enabled:
                self.cache.put_many([(self._profile_key(), self.profile.model_dump_json().encode())])
        return self._engine

    def release(self) -> None:
        """Free the model's memory. It is loaded again if it is needed."""
        self._engine = None
        gc.collect()

    def features(
        self, samples: Sequence[Sample], overlong: Overlong = "refuse", advance: Advance = unwatched
    ) -> Features:
        distinct: dict[Sample, int] = {}
        rows = [distinct.setdefault(sample, len(distinct)) for sample in samples]
        found = self._distinct_features(list(distinct), overlong, advance)
        advance(1.0)
        if len(distinct) == len(samples):
            return found
        return Features(found.values[rows], found.too_long[rows], found.text_lost[rows])

    def _distinct_features(self, samples: list[Sample], overlong: Overlong, advance: Advance) -> Features:
        keys = self._keys(samples)
        stored = self.cache.get_many(keys)
        if self._engine is None and any(key not in stored for key in keys):
            # Loading may settle on another device than last time, and so on other keys.
            self.engine()
            return self._distinct_features(samples, overlong, advance)

        values = np.full((len(samples), self.profile.width), np.nan, dtype=np.float32)
        tokens, lost = np.zeros(len(samples), dtype=np.int64), np.zeros(len(samples), dtype=bool)
        for row, key in enumerate(keys):
            if entry := stored.pop(key, None):
                tokens[row], lost[row] = _ENTRY.unpack_from(entry)
                if len(entry) > _ENTRY.size:
                    values[row] = np.frombuffer(entry, "<f4", offset=_ENTRY.size)

        new = np.flatnonzero(tokens == 0)
        encoded = self.engine().renderer.encode([samples[row] for row in new]) if len(new) else []
        tokens[new], lost[new] = [len(one.ids) for one in encoded], [one.text_lost for one in encoded]
        too_long = tokens > (self.profile.max_length or np.inf)
        if too_long.any() and overlong == "refuse":
            first = int(too_long.argmax())
            raise InputError(
                f"{samples[first].where or 'An input'} has {tokens[first]:,} tokens, but {self.checkpoint.name} "
                f"reads at most {self.profile.max_length:,}, and input is never cut. Shorten it, or leave such "
                "inputs unscored with --overlong skip."
            )

        def store(rows: NDArray[np.intp], with_features: bool) -> None:
            self.cache.put_many(
                (
                    keys[row],
                    _ENTRY.pack(tokens[row], int(lost[row])) + (values[row].tobytes() if with_features else b""),
                )
                for row in rows
            )

        store(new[too_long[new]], with_features=False)
        fitting = [one for one, row in zip(encoded, new, strict=True) if not too_long[row]]
        new = new[~too_long[new]]
        for done, block, share in self.engine().features(fitting) if fitting else ():
            if not np.isfinite(block).all():
                raise RunError(
                    f"{self.checkpoint.name} gave values that are not finite in {self.profile.dtype}; "
                    "try --dtype float32."
                )
            values[new[done]] = block
            store(new[done], with_features=True)
            advance(share)
        return Features(values, too_long, lost)

    @cached_property
    def _identity(self) -> str:
        return key_of(self.fingerprint, asdict(self.options), software()).hex()

    def _profile_key(self) -> bytes:
        return key_of("profile", self._identity, hardware())

    def _keys(self, samples: Sequence[Sample]) -> list[bytes]:
        if not self.cache.enabled:
            return []
        today = date.today().isoformat() if self.profile.dated else None
        space = key_of(self._identity, self.profile.device, self.profile.dtype, today).hex()
        return [key_of(space, sample.prompt, sample.reply, sample.tools) for sample in samples]
