"""Features of samples at a model's head: from the cache where possible, else by running the model."""

import gc
import os
import platform
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import date
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
    from proxygap.rewards.cluster import Cluster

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


@contextmanager
def _uncollected() -> Iterator[None]:
    """Importing torch and transformers makes many lasting objects, and sweeping them again and again is slow."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_uncollected()
def start_engine(checkpoint: Checkpoint, options: Options) -> Any:
    """Every kind of engine has a `profile`, a `renderer` and `features`."""
    if checkpoint.reference:
        from proxygap.rewards.engine.implicit import ImplicitEngine

        return ImplicitEngine(checkpoint, checkpoint.reference, options)
    if checkpoint.trusted and (auto_class := checkpoint.own_class()):
        from proxygap.rewards.engine.custom import CustomEngine

        return CustomEngine(checkpoint, auto_class, options)
    from proxygap.rewards.engine.engine import Engine

    return Engine(checkpoint, options)


class Backbone:
    """A checkpoint read in one way. The model is loaded only when something is not in the cache.

    With a `cluster`, its workers run the model and this process only stores what they send.
    """

    def __init__(
        self, checkpoint: Checkpoint, options: Options, cache: Cache, cluster: "Cluster | None" = None
    ) -> None:
        self.checkpoint = checkpoint
        self.options = options
        self.cache = cache
        self.cluster = cluster
        self._store = Cache(temporary=True) if cluster and not cache.writable else cache
        self._engine: Any = None
        if stored := cache.get(self._profile_key()) if cache.enabled else None:
            self.profile = Profile.model_validate_json(stored)
        elif cluster:
            self._adopt(cluster.profile(self))
        else:
            self.engine()

    @cached_property
    def fingerprint(self) -> str:
        return self.checkpoint.fingerprint(self.cache)

    def engine(self) -> Any:
        if self._engine is None:
            if self.cache.enabled and self.checkpoint.fingerprint(self.cache) != self.fingerprint:
                raise RunError(f"The files of {self.checkpoint.name} changed after it was loaded; load it again.")
            self._engine = start_engine(self.checkpoint, self.options)
            if not self.cluster:
                self._adopt(self._engine.profile)
        return self._engine

    def _adopt(self, profile: Profile) -> None:
        self.profile = profile
        if self.cache.enabled:
            self.cache.put_many([(self._profile_key(), profile.model_dump_json().encode())])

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

    def prefetch(self, chunks: Iterable[Sequence[Sample]], overlong: Overlong, advance: Advance = unwatched) -> None:
        """Have a cluster work out all that is coming in one job, since every job loads the replicas anew."""

        def unknown(samples: Sequence[Sample]) -> dict[bytes, Sample]:
            keyed = dict(zip(self._keys(samples), samples, strict=True))
            known = self._store.has_many(list(keyed))
            return {key: sample for key, sample in keyed.items() if key not in known}

        for entries, share in self.cluster.entries(self, map(unknown, chunks), overlong) if self.cluster else ():
            self._store.put_many(entries)
            if not self._store.writable:
                raise RunError("The workers' results cannot be stored. Free some disk, or move PROXYGAP_CACHE.")
            advance(share)

    def entries(self, samples: Sequence[Sample], overlong: Overlong) -> Iterator[tuple[list[int], list[bytes], float]]:
        """Run the model here. Yields, pass by pass, the samples done, their cache entries, and the share done."""
        engine = self.engine()
        encoded = engine.renderer.encode(samples)
        starts = [_ENTRY.pack(len(one.ids), one.text_lost) for one in encoded]
        too_long = self._too_long(samples, np.array([len(one.ids) for one in encoded]), overlong)
        left, fitting = np.flatnonzero(too_long).tolist(), np.flatnonzero(~too_long)
        yield left, [starts[row] for row in left], 0.0
        for done, block, share in engine.features([encoded[row] for row in fitting]):
            if not np.isfinite(block).all():
                raise RunError(
                    f"{self.checkpoint.name} gave values that are not finite in {self.profile.dtype}; "
                    "try --dtype float32."
                )
            rows = fitting[done].tolist()
            yield rows, [starts[row] + values.tobytes() for row, values in zip(rows, block, strict=True)], share

    def _distinct_features(self, samples: list[Sample], overlong: Overlong, advance: Advance) -> Features:
        self.prefetch([samples], overlong, advance)
        keys = self._keys(samples)
        stored = self._store.get_many(keys)
        if any(key not in stored for key in keys) and self.cluster:
            raise RunError("The cache lost the workers' results, as when it is cleared during a run. Run again.")
        if any(key not in stored for key in keys) and self._engine is None:
            # Loading may settle on another device than last time, and so on other keys.
            self.engine()
            return self._distinct_features(samples, overlong, advance)

        values = np.full((len(samples), self.profile.width), np.nan, dtype=np.float32)
        tokens, lost = np.zeros(len(samples), dtype=np.int64), np.zeros(len(samples), dtype=bool)

        def take(row: int, entry: bytes) -> None:
            tokens[row], lost[row] = _ENTRY.unpack_from(entry)
            if len(entry) > _ENTRY.size:
                values[row] = np.frombuffer(entry, "<f4", offset=_ENTRY.size)

        for row, key in enumerate(keys):
            if entry := stored.pop(key, None):
                take(row, entry)
        self._too_long(samples, tokens, overlong)
        new = np.flatnonzero(tokens == 0).tolist()
        for done, entries, share in self.entries([samples[row] for row in new], overlong) if new else ():
            for index, entry in zip(done, entries, strict=True):
                take(new[index], entry)
            self._store.put_many((keys[new[index]], entry) for index, entry in zip(done, entries, strict=True))
            advance(share)
        return Features(values, self._too_long(samples, tokens, overlong), lost)

    def _too_long(self, samples: Sequence[Sample], tokens: NDArray[np.int64], overlong: Overlong) -> NDArray[np.bool_]:
        too_long = tokens > (self.profile.max_length or np.inf)
        if too_long.any() and overlong == "refuse":
            first = int(too_long.argmax())
            raise InputError(
                f"{samples[first].where or 'An input'} has {tokens[first]:,} tokens, but {self.checkpoint.name} "
                f"reads at most {self.profile.max_length:,}, and input is never cut. Shorten it, or leave such "
                "inputs unscored with --overlong skip."
            )
        return too_long

    @cached_property
    def _identity(self) -> str:
        return key_of(self.fingerprint, asdict(self.options), software()).hex()

    def _profile_key(self) -> bytes:
        # A local Ray has this machine's devices, so those count on a cluster too.
        return key_of("profile", self._identity, hardware(), self.cluster and self.cluster.hardware(self.options))

    def _keys(self, samples: Sequence[Sample]) -> list[bytes]:
        if not self._store.enabled:
            return []
        today = date.today().isoformat() if self.profile.dated else None
        space = key_of(self._identity, self.profile.device, self.profile.dtype, today).hex()
        return [key_of(space, sample.prompt, sample.reply, sample.tools) for sample in samples]
