"""Carries a file or folder of the driver's to a node, which keeps it for later sandboxes."""

import hashlib
import io
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray

_CONTENT = "content"


@dataclass(frozen=True)
class SharedArchive:
    digest: str
    archive: Any
    """The archive in Ray's object store, so that only a node that lacks it fetches it."""

    @classmethod
    def of(cls, path: Path) -> "SharedArchive":
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            archive.add(path, _CONTENT)
        content = packed.getvalue()
        return cls(hashlib.sha256(content).hexdigest()[:24], ray.put(content))

    def unpacked(self, cache: Path) -> Path:
        target = cache / f"agent-{self.digest}"
        if not target.exists():
            content: bytes = ray.get(self.archive)
            with (
                tempfile.TemporaryDirectory(dir=cache) as partial,
                tarfile.open(fileobj=io.BytesIO(content)) as archive,
            ):
                archive.extraction_filter = lambda member, _: member  # Keeps links and modes.
                archive.extractall(partial)
                Path(partial, _CONTENT).rename(target)
        return target
