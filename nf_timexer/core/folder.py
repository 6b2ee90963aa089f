"""Replaces some files of a folder all at once, and leaves the others alone.

New files are written to a hidden folder, the index last. Once the index is there the save is
complete, and the files are moved into place, again with the index last. Wherever that is
interrupted, one whole set can be read.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

STAGE = ".nf_timexer-saving"


class Folder:
    def __init__(self, path: Any, index: str) -> None:
        self.system, root = fsspec.url_to_fs(os.fspath(path))
        self.root, self.index = root.rstrip("/"), index
        self.stage = f"{self.root}/{STAGE}"

    def _is_pending(self) -> bool:
        return self.system.exists(f"{self.stage}/{self.index}")

    def locate(self, name: str) -> str:
        staged = f"{self.stage}/{name}"
        return (
            staged if self._is_pending() and self.system.exists(staged) else f"{self.root}/{name}"
        )

    def has(self, name: str) -> bool:
        return self.system.isfile(self.locate(name))

    def read(self, name: str) -> bytes:
        return self.system.cat_file(self.locate(name))

    def url(self, name: str) -> str:
        path = self.locate(name)
        return path if self._is_local else self.system.unstrip_protocol(path)

    @property
    def _is_local(self) -> bool:
        return isinstance(self.system, LocalFileSystem)

    def replace(self, old: Iterable[str], new: Mapping[str, bytes]) -> None:
        """`new` includes the index."""
        self._settle()
        self.system.makedirs(self.stage, exist_ok=True)
        draft = f"{self.stage}/{self.index}.draft"
        try:
            for name, content in new.items():
                self._write(draft if name == self.index else f"{self.stage}/{name}", content)
            self._move(draft, f"{self.stage}/{self.index}")
        except BaseException:
            with suppress(OSError):
                self._settle()
            raise
        self._settle()
        for name in set(old) - new.keys():
            if self.has(name):
                self.system.rm_file(self.locate(name))

    def _write(self, path: str, content: bytes) -> None:
        with self.system.open(path, "wb") as file:
            file.write(content)
            if self._is_local:
                file.flush()
                os.fsync(file.fileno())

    def _move(self, source: str, target: str) -> None:
        if self._is_local:
            os.replace(source, target)
        else:  # `mv` would take brackets in a name for a pattern
            self.system.cp_file(source, target)
            self.system.rm_file(source)

    def _settle(self) -> None:
        """Move a complete save into place, and delete an incomplete one."""
        if self._is_pending():
            names = [path.rsplit("/", 1)[-1] for path in self.system.ls(self.stage, detail=False)]
            for name in sorted(names, key=lambda name: name == self.index):
                self._move(f"{self.stage}/{name}", f"{self.root}/{name}")
        if self.system.exists(self.stage):
            for path in self.system.ls(self.stage, detail=False):
                self.system.rm_file(path)
            with suppress(FileNotFoundError):  # an object store has no empty folders
                self.system.rmdir(self.stage)
