"""Writes and moves whole files, with only the operations that all of fsspec's stores have."""

import os
import shutil
import uuid
from contextlib import suppress
from typing import Any

import fsspec
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem


def is_local(system: AbstractFileSystem) -> bool:
    return isinstance(system, LocalFileSystem)


def write(system: AbstractFileSystem, path: str, content: bytes) -> None:
    with system.open(path, "wb") as file:
        file.write(content)
        if is_local(system):
            file.flush()
            os.fsync(file.fileno())


def move(system: AbstractFileSystem, source: str, target: str) -> None:
    """The source stays until the target is whole."""
    if is_local(system):
        os.replace(source, target)
    else:  # SFTP cannot copy, SMB cannot rename onto a file, and `mv` reads brackets as patterns
        system.pipe_file(target, system.cat_file(source))
        system.rm_file(source)


def replace_file(url: Any, content: bytes) -> None:
    """An older file is touched only once the new one lies whole beside it."""
    system, path = fsspec.url_to_fs(os.fspath(url))
    path = os.path.realpath(path) if is_local(system) else path  # a link stays a link
    draft = f"{path}.{uuid.uuid4().hex[:8]}.saving"
    if folder := os.path.dirname(path):
        system.makedirs(folder, exist_ok=True)
    if system.isdir(path):
        raise IsADirectoryError(f"{path} is a folder. Pass the name of a file.")
    try:
        write(system, draft, content)
        if is_local(system) and system.exists(path):
            shutil.copymode(path, draft)
    except BaseException:
        with suppress(OSError):
            system.rm_file(draft)
        raise
    try:
        move(system, draft, path)
    except OSError as error:
        error.add_note(f"The new file is whole, at {draft}. Rename it to {path}.")
        raise
