"""What was built on this device, kept for the next start."""

import hashlib
import logging
import os
from pathlib import Path

import platformdirs

from cbof.runtime.files import write_atomically

_log = logging.getLogger("cbof")


class CacheEntry:
    """Named by everything it was made from, so a stale one is never found."""

    def __init__(self, ending: str, *ingredients: object) -> None:
        name = hashlib.sha256()
        for part in ingredients:
            name.update(
                hashlib.sha256(part if isinstance(part, bytes) else repr(part).encode()).digest()
            )
        folder = os.environ.get("CBOF_CACHE") or platformdirs.user_cache_dir("cbof")
        self.path = Path(folder, name.hexdigest()[:32] + ending)

    def load(self) -> bytes | None:
        """None if it is absent, cut off or damaged."""
        try:
            stored = self.path.read_bytes()
        except OSError:
            return None
        return stored[32:] if hashlib.sha256(stored[32:]).digest() == stored[:32] else None

    def save(self, content: bytes) -> None:
        try:
            write_atomically(self.path, hashlib.sha256(content).digest() + content)
        except OSError as error:
            _log.warning(
                "Cannot write to %s (%s), so the next start builds again; set CBOF_CACHE",
                self.path.parent,
                error.strerror,
            )
