"""Replaces some files of a folder all at once, and leaves the others alone.

New files are written to a hidden folder, beside a mark that they are unfinished. Once the mark is
deleted the save is complete, and the files are moved into place, the index last. Wherever that is
interrupted, one whole set can be read.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

import fsspec

from nf_timexer.checkpoint import stores

STAGE, UNFINISHED = ".nf_timexer-saving", "unfinished"


def is_file_name(name: str) -> bool:
    """Whether it cannot lead into another folder."""
    return not any(slash in name for slash in "/\\") and not (
        os.name == "nt" and PureWindowsPath(name).drive
    )


class Folder:
    def __init__(self, path: Any, index: str) -> None:
        self.system, root = fsspec.url_to_fs(os.fspath(path))
        self.root, self.index = root.rstrip("/"), index
        self.stage = f"{self.root}/{STAGE}"

    def _is_pending(self) -> bool:
        return self.system.exists(f"{self.stage}/{self.index}") and not self.system.exists(
            f"{self.stage}/{UNFINISHED}"
        )

    def locate(self, name: str) -> str:
        staged = f"{self.stage}/{name}"
        return (
            staged if self._is_pending() and self.system.exists(staged) else f"{self.root}/{name}"
        )

    def has(self, name: str) -> bool:
        return self.system.isfile(self.locate(name))

    def read(self, name: str) -> bytes:
        return self.system.cat_file(self.locate(name))

    @contextmanager
    def local_file(self, name: str, content: bytes) -> Iterator[str]:
        """A path for a file that was read. A URL made from ours would lack host and credentials."""
        if stores.is_local(self.system):
            yield self.locate(name)
            return
        with TemporaryDirectory() as folder:
            (copy := Path(folder, Path(name).name)).write_bytes(content)
            yield str(copy)

    def replace(self, old: Iterable[str], new: Mapping[str, bytes]) -> None:
        """`new` includes the index. An `old` name that leads out of the folder is passed over."""
        if stores.is_local(self.system) and os.path.islink(self.stage):
            raise FileExistsError(f"{self.stage} is a link, which `save` did not make. Remove it.")
        self._settle()
        self.system.makedirs(self.stage, exist_ok=True)
        try:
            for name, content in {UNFINISHED: UNFINISHED.encode(), **new}.items():
                self._write(f"{self.stage}/{name}", content)
            self.system.rm_file(f"{self.stage}/{UNFINISHED}")
        except BaseException:
            with suppress(OSError):
                self._settle()
            raise
        self._settle()
        for name in filter(is_file_name, set(old) - new.keys()):
            if self.has(name):
                self.system.rm_file(self.locate(name))

    def _write(self, path: str, content: bytes) -> None:
        stores.write(self.system, path, content)

    def _move(self, source: str, target: str) -> None:
        stores.move(self.system, source, target)

    def _staged(self, last: str) -> list[str]:
        names = [path.rsplit("/", 1)[-1] for path in self.system.ls(self.stage, detail=False)]
        return sorted(names, key=lambda name: name == last)

    def _settle(self) -> None:
        """Move a complete save into place, and delete an incomplete one."""
        if self._is_pending():
            for name in self._staged(last=self.index):
                self._move(f"{self.stage}/{name}", f"{self.root}/{name}")
        if self.system.exists(self.stage):
            for name in self._staged(last=UNFINISHED):
                self.system.rm_file(f"{self.stage}/{name}")
            with suppress(FileNotFoundError):  # an object store has no empty folders
                self.system.rmdir(self.stage)
