"""A pretrained encoder of texts, which fastembed runs from an ONNX file.

Only that file and some JSON are ever fetched or read, so no code from a repository runs.
"""

import hashlib
import json
import os
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..._utils.messages import Argument, Message

LONGEST = 4000  # characters of a text. The tokenizer then cuts it to the encoder's own limit
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"
_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", _POOLING)
# The same weights, in a repository that has little but their ONNX form.
_EXPORTS = {"sentence-transformers/all-MiniLM-L6-v2": "Xenova/all-MiniLM-L6-v2"}
_RUNNING: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()  # by checksum
_LOCK = threading.Lock()


@dataclass(frozen=True)
class Encoder:
    """Which one it is. It starts when first used, and threads share it."""

    name: str = field(compare=False)  # on the Hugging Face Hub, or the path of a folder
    revision: str | None = field(compare=False)
    checksum: str
    width: int
    n_bytes: int  # of its files
    folder: str | None = field(default=None, compare=False)  # a copy, to be used if it is there

    @classmethod
    def find(cls, name: str | os.PathLike[str]) -> "Encoder":
        """Download it, unless it is a folder or is in the Hub's cache, and try it."""
        is_folder = Path(name).is_dir()
        folder = _located(name := str(Path(name).resolve() if is_folder else name), None)
        found = cls(name, None if is_folder else folder.name, _checksum(folder), 0, 0)
        n_bytes = sum(path.stat().st_size for path in _paths(folder))
        return replace(found, width=found.encode(["text"]).shape[1], n_bytes=n_bytes)

    def as_json(self) -> dict[str, Any]:
        """As stores hold it."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def started(self, folder: str | os.PathLike[str] | None = None) -> "Encoder":
        """From that folder, if one is given. Raises now if it cannot be had, or is another."""
        if folder is not None and not Path(folder).is_dir():
            raise FileNotFoundError(Message(Argument("embed"), f" must be a folder: {folder}"))
        encoder = replace(self, folder=str(Path(folder).resolve())) if folder else self
        encoder.encode(["text"])
        return encoder

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """A vector of length 1 for each. Texts of like length go together, to need less padding."""
        cut = [text[:LONGEST].encode(errors="replace").decode() for text in texts]
        distinct = sorted({*cut}, key=lambda text: (len(text), text))
        vectors = dict(zip(distinct, self._running.embed(distinct), strict=True))
        return np.array([vectors[text] for text in cut], "f4")

    def __getstate__(self) -> dict[str, Any]:
        return self.as_json()

    @cached_property
    def _running(self) -> Any:
        has_copy = self.folder and Path(self.folder).is_dir()
        folder = _located(str(self.folder) if has_copy else self.name, self.revision)
        if _checksum(folder) != self.checksum:
            raise ValueError(
                f"{folder} holds another encoder than {self.name}, as the model was trained with: "
                "the checksums of their files differ"
            )
        with _LOCK:
            running = _RUNNING.get(self.checksum) or _start(folder, self.checksum)
            return _RUNNING.setdefault(self.checksum, running)


def _located(name: str, revision: str | None) -> Path:
    try:
        import fastembed  # noqa: F401
        from huggingface_hub import snapshot_download
    except ImportError as error:
        advice = ' needs the `embed` extra: run pip install ".[embed]" in a clone of xcdask'
        raise ImportError(Message(Argument("embed"), advice)) from error
    if Path(name).is_dir():
        return Path(name)
    wanted: Any = {"revision": revision, "allow_patterns": [*_WEIGHTS, *_FILES]}
    for is_cached in (True, False):
        try:
            folder = snapshot_download(
                _EXPORTS.get(name, name), local_files_only=is_cached, **wanted
            )
            if not is_cached or _paths(Path(folder)):
                return Path(folder)
        except Exception as error:  # the Hub's client has many kinds, and so has its HTTP library
            cause = str(error).strip().partition("\n")[0]
    lack = f"The encoder {name} is no folder here, and cannot be downloaded ({cause}). "
    raise OSError(Message(lack, "If you have a copy, give its folder as ", Argument("embed"), "."))


def _paths(folder: Path) -> list[Path]:
    """The weights, and then whatever else bears on the vectors."""
    weights = [path for name in _WEIGHTS if (path := folder / name).is_file()]
    if not (weights and all((folder / name).is_file() for name in _FILES[:2])):
        needs = f"{' or '.join(_WEIGHTS)}, {_FILES[0]} and {_FILES[1]}"
        raise ValueError(f"{folder} is no encoder in ONNX form, which has the files {needs}")
    return [weights[0], *(path for name in _FILES if (path := folder / name).is_file())]


def _checksum(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in _paths(folder):
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def _start(folder: Path, checksum: str) -> Any:
    """On one thread, since Dask's tasks are the parallel ones, and so that it survives a fork."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if checksum not in {each["model"] for each in TextEmbedding.list_supported_models()}:
        modes = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
        pooling = PoolingType.CLS if modes.get("pooling_mode_cls_token") else PoolingType.MEAN
        pooling = PoolingType.LAST_TOKEN if modes.get("pooling_mode_lasttoken") else pooling
        file = str(_paths(folder)[0].relative_to(folder))
        TextEmbedding.add_custom_model(checksum, pooling, True, ModelSource(hf=checksum), 1, file)
    place: Any = {"cache_dir": str(folder), "specific_model_path": str(folder)}
    try:
        return TextEmbedding(checksum, threads=1, providers=["CPUExecutionProvider"], **place)
    except Exception as error:  # ONNX Runtime's and the tokenizer's have no other base
        raise ValueError(f"The encoder in {folder} cannot be started: {error}") from error
