"""Where a model's files are, and a fingerprint of what is in them. Loads no torch."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from proxygap.errors import InputError, RunError
from proxygap.rewards.cache import Cache, key_of

MODEL_FILES = ("*.safetensors", "*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken", "additional_chat_templates/*")
PATCH_KEY = "proxygap_patch"
_HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*(/\w[\w.-]*)?)(@(?P<revision>[\w./-]+))?")
_REMEMBER_DIGEST_ABOVE = 16 << 20


@dataclass(frozen=True)
class Checkpoint:
    """A folder of safetensors weights; `base` is the model beneath it when the folder is a PEFT adapter."""

    name: str
    folder: Path
    base: "Checkpoint | None" = None

    def files(self) -> list[Path]:
        found = (file for pattern in MODEL_FILES for file in self.folder.glob(pattern))
        return sorted(file for file in found if file.is_file() and not _is_ours(file))

    def weight_files(self) -> list[Path]:
        return [file for file in self.files() if file.suffix == ".safetensors"]

    def address(self) -> str:
        """A name that finds these files again from anywhere: an absolute path, or a hub id and its commit."""
        if Path(self.name).expanduser().resolve() == self.folder:
            return str(self.folder)
        return f"{self.name.partition('@')[0]}@{self.folder.name}"

    def fingerprint(self, cache: Cache) -> str:
        """A hash of the contents of the weights, configuration, tokenizer and template."""
        digests = [(file.name, _digest(file, cache)) for file in self.files()]
        return key_of(digests, self.base and self.base.fingerprint(cache)).hex()


def locate(name: str) -> Checkpoint:
    """Find a folder, or download `owner/name[@revision]` from the Hugging Face Hub."""
    path = Path(name).expanduser()
    if path.is_file():
        raise InputError(f"{name} is a file; a model is a folder or a hub id.")
    checkpoint = Checkpoint(name, path.resolve() if path.is_dir() else _download(name))
    adapter = checkpoint.folder / "adapter_config.json"
    if not adapter.exists() and not (checkpoint.folder / "config.json").exists():
        raise InputError(f"{name} has no config.json or adapter_config.json, so it is not a model.")
    if not checkpoint.weight_files():
        raise InputError(
            f"{name} has no safetensors weights, and pickled weights are never loaded. Convert them, or name "
            "a hub revision that has them, as in owner/name@refs/pr/1."
        )
    if not adapter.exists():
        return checkpoint
    settings = _read_json(adapter)
    base = settings.get("base_model_name_or_path")
    if not base or Path(base).resolve() == checkpoint.folder:
        raise InputError(f"{adapter} does not name a base model in base_model_name_or_path.")
    revision = settings.get("revision")
    pinned = f"{base}@{revision}" if revision and not Path(base).is_dir() else base
    return Checkpoint(name, checkpoint.folder, locate(pinned))


def _is_ours(file: Path) -> bool:
    """A report or a patch kept beside a model is no part of it."""
    if file.suffix != ".safetensors":
        return file.name == "report.json"
    # A damaged file is left in, for loading to report.
    with suppress(SafetensorError, OSError), safe_open(file, "np") as tensors:
        return PATCH_KEY in (tensors.metadata() or {})
    return False


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a JSON object: {error}") from error


def _download(name: str) -> Path:
    match = _HUB_ID.fullmatch(name)
    if not match:
        raise InputError(f"{name} is not a folder, a hub id, `starter` or file.py:function.")
    from httpx2 import HTTPError
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class OnlyIfSlow(tqdm):
        """A bar for real downloads, and none for finding that the files are here already."""

        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords | {"delay": 2, "leave": False})

    try:
        return Path(
            snapshot_download(
                match["repo"],
                revision=match["revision"],
                allow_patterns=list(MODEL_FILES),
                ignore_patterns=["*/*.safetensors", "*/*.json", "*/*.txt", "*/*.model", "consolidated*"],
                tqdm_class=OnlyIfSlow,
            )
        )
    except (OSError, ValueError, HTTPError) as error:
        reason = str(error).strip().splitlines()[0]
        if isinstance(error, OSError) and error.errno is not None:
            raise RunError(f"Downloading {name} failed: {reason}") from error
        raise InputError(f"{name} is not a folder here, and the Hugging Face Hub did not give it: {reason}") from error


def _digest(file: Path, cache: Cache) -> str:
    stat = file.stat()
    key = key_of("digest", str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)
    large = stat.st_size > _REMEMBER_DIGEST_ABOVE
    if large and (known := cache.get(key)):
        return known.hex()
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").digest()
    if large:
        cache.put_many([(key, digest)])
    return digest.hex()
