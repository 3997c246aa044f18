"""Where a model's files are, and a fingerprint of what is in them. Loads no torch."""

import hashlib
import json
import logging
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from proxygap.errors import InputError, RunError
from proxygap.rewards.cache import Cache, key_of
from proxygap.rewards.expression import exists

MODEL_FILES = ("*.safetensors", "*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken", "additional_chat_templates/*")
PATCH_KEY = "proxygap_patch"
OPT_IN = (
    "For a reward model whose code you have read and trust, pass --trust-remote-code. "
    "A policy, a dpo: reward, a judge or a backbone for `fit` never runs any."
)
_ADAPTER = "adapter_config.json"
_NAMING_CODE = ("config.json", "tokenizer_config.json")
_HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*(/\w[\w.-]*)?)(@(?P<revision>[\w./-]+))?")
_REMEMBER_DIGEST_ABOVE = 16 << 20


@dataclass(frozen=True)
class Checkpoint:
    """A folder of safetensors weights.

    Attributes:
        base: The model beneath it, when the folder is a PEFT adapter.
        reference: For a policy's implicit reward, the model that it is compared with.
        trusted: Whether its Python files or its base's are run, and so are part of it. Only the user's opt-in sets it.
    """

    name: str
    folder: Path
    base: "Checkpoint | None" = None
    reference: "Checkpoint | None" = None
    trusted: bool = False

    def files(self) -> list[Path]:
        found = (file for pattern in _patterns(self.trusted) for file in self.folder.glob(pattern))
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
        compared = [self.reference.fingerprint(cache)] if self.reference else []
        return key_of(digests, self.base and self.base.fingerprint(cache), *compared).hex()

    def code_fingerprint(self) -> str:
        """Of the code that is run and the files that choose it; "" when there is none."""
        chosen = [file for file in self.files() if file.suffix == ".py" or file.name in _NAMING_CODE]
        beneath = [self.base.code_fingerprint()] if self.base else []
        return key_of([(file.name, file.read_bytes().hex()) for file in chosen], *beneath).hex() if self.trusted else ""

    def adapter_settings(self) -> dict[str, Any]:
        return _read_json(self.folder / _ADAPTER)

    def own_class(self) -> str | None:
        """Which of transformers' Auto classes the checkpoint's own code supplies a reward model for."""
        named = _named_code(self.folder / "config.json")
        return next((auto for auto in ("AutoModelForSequenceClassification", "AutoModel") if auto in named), None)


def locate(name: str, trust: bool = False) -> Checkpoint:
    """Find a folder, or download `owner/name[@revision]` from the Hugging Face Hub.

    With `trust`, code that the checkpoint names is fetched too, and will be run when it is loaded.
    """
    path = Path(name).expanduser() if exists(name) else None
    if path and not path.is_dir():
        raise InputError(f"{name} is a file; a model is a folder or a hub id.")
    checkpoint = Checkpoint(name, path.resolve() if path else _download(name, trust))
    adapter = checkpoint.folder / _ADAPTER
    if not adapter.exists() and not (checkpoint.folder / "config.json").exists():
        raise InputError(f"{name} has no config.json or adapter_config.json, so it is not a model.")
    if not checkpoint.weight_files():
        raise InputError(
            f"{name} has no safetensors weights, and pickled weights are never loaded. Convert them, or name "
            "a hub revision that has them, as in owner/name@refs/pr/1."
            + ("" if path else " If its download was cut short, run again with a network.")
        )
    if not adapter.exists():
        return _with_code(checkpoint) if trust else checkpoint
    settings = checkpoint.adapter_settings()
    base = settings.get("base_model_name_or_path")
    if not base or Path(base).resolve() == checkpoint.folder:
        raise InputError(f"{adapter} does not name a base model in base_model_name_or_path.")
    revision = settings.get("revision")
    pinned = f"{base}@{revision}" if revision and not Path(base).is_dir() else base
    beneath = locate(pinned, trust)
    adapted = replace(checkpoint, base=beneath)
    if trust and (beneath.own_class() or adapted.own_class()):
        raise InputError(f"{name} is an adapter to a model with custom code. Merge it into that model and save it.")
    return _with_code(adapted) if trust else adapted


def _patterns(code: bool) -> list[str]:
    return [*MODEL_FILES, *(["*.py"] if code else [])]


def _named_code(file: Path) -> dict[str, Any]:
    named = (_read_json(file).get("auto_map") if file.exists() else None) or {}
    return named if isinstance(named, dict) else {"AutoTokenizer": named}


def _with_code(checkpoint: Checkpoint) -> Checkpoint:
    named = [entry for file in _NAMING_CODE for entry in _named_code(checkpoint.folder / file).values()]
    if elsewhere := re.search(r"([\w./-]+)--", json.dumps(named)):
        raise InputError(
            f"{checkpoint.name} takes code from another repository, {elsewhere[1]}, which could change unseen. "
            "Copy those files into its folder, and name them without the repository in auto_map."
        )
    return replace(checkpoint, trusted=bool(named or (checkpoint.base and checkpoint.base.trusted)))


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


def _download(name: str, code: bool) -> Path:
    match = _HUB_ID.fullmatch(name)
    if not match:
        raise InputError(f"{name} is not a folder, a hub id, `starter` or file.py:function.")
    from httpx2 import HTTPError, TransportError
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import OfflineModeIsEnabled
    from huggingface_hub.utils.tqdm import tqdm

    class OnlyIfSlow(tqdm):
        """A bar for real downloads, and none for finding that the files are here already."""

        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords | {"delay": 2, "leave": False})

    # With no network it would log a dozen retries before the one error below.
    log = logging.getLogger("huggingface_hub.utils._http")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        return Path(
            snapshot_download(
                match["repo"],
                revision=match["revision"],
                allow_patterns=_patterns(code),
                ignore_patterns=["*/*.safetensors", "*/*.json", "*/*.txt", "*/*.model", "*/*.py", "consolidated*"],
                tqdm_class=OnlyIfSlow,
            )
        )
    except (OSError, ValueError, HTTPError) as error:
        reason = str(error).strip().splitlines()[0]
        if isinstance(error, OSError) and error.errno is not None:
            raise RunError(f"Downloading {name} failed: {reason}") from error
        if any(isinstance(one, TransportError | OfflineModeIsEnabled) for one in (error, error.__cause__)):
            raise InputError(
                f"{name} is not a folder here, has not been downloaded, and the Hugging Face Hub cannot be reached "
                f"({reason.removeprefix('Got: ').rstrip('.')})."
            ) from error
        raise InputError(f"{name} is not a folder here, and the Hugging Face Hub did not give it: {reason}") from error
    finally:
        log.setLevel(level)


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
