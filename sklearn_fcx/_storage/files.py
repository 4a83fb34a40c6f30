"""Write a file whole or not at all."""

from __future__ import annotations

import contextlib
import os
import stat
import uuid
from pathlib import Path

_ORDINARY_MODE = 0o666  # less the umask


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """A file that exists keeps its permissions and owner, and a link to it stays a link."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: create the folder {target.parent} first.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}, which is not an ordinary file. Give a file's name.")
    old = target.stat() if target.exists() else None
    mode = _ORDINARY_MODE if old is None else stat.S_IMODE(old.st_mode)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        # Even the draft is never more open than the file that it replaces.
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if old is not None:
            _copy_access(old, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(old: os.stat_result, draft: Path) -> None:
    if hasattr(os, "chown"):
        with contextlib.suppress(PermissionError):  # only root may give a file away
            os.chown(draft, old.st_uid, old.st_gid)
    draft.chmod(stat.S_IMODE(old.st_mode))
