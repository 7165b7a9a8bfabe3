"""Writing a file so that it is either wholly old or wholly new."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only if the block completes.

    A symbolic link is followed, and the old file's permissions are kept.
    """
    try:
        old = os.stat(path) if os.path.exists(path) else None
        if old is not None and not stat.S_ISREG(old.st_mode):
            with open(path, "wb") as device:  # A pipe or a device must not be replaced.
                yield device
            return
        if old is not None and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with _temporary_file(os.path.realpath(path), old) as file:
            yield file
    except OSError as error:
        if error.errno is None:
            raise
        # The user knows nothing of the temporary file, and a full disk names no file at all.
        raise OSError(error.errno, error.strerror, path) from None


@contextlib.contextmanager
def _temporary_file(target: str, old: os.stat_result | None) -> Iterator[BinaryIO]:
    temporary = os.path.join(os.path.dirname(target), f".egcanon-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if old is not None:
                with contextlib.suppress(PermissionError):  # Some file systems have no modes.
                    os.chmod(temporary, stat.S_IMODE(old.st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())  # A full disk may show only here.
        os.replace(temporary, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
