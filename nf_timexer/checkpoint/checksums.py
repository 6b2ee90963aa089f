"""Tells a damaged file from the one that was saved.

A file that holds its own checksum is hashed with zeros in the checksum's place.
"""

import hashlib
import re
from typing import Any, NoReturn

KEY = "nf_timexer_sha256"
ZEROS = 64 * "0"
PLACE = re.compile(rf'"{KEY}": ?"(.{{64}})"'.encode(), re.DOTALL)


def of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def sealed(content: bytes) -> bytes:
    """`content` has JSON in which `KEY` maps to `ZEROS`."""
    place = PLACE.search(content)
    assert place
    return _filled(place, of(content))


def check_seal(content: bytes, name: Any) -> bool:
    """Refuses a file that differs from its checksum. Gives whether it has one."""
    place = PLACE.search(content)
    if place and of(_filled(place, ZEROS)).encode() != place[1]:
        refuse(name)
    return place is not None


def refuse(name: Any) -> NoReturn:
    raise ValueError(
        f"{name} is damaged, truncated or edited: it does not match the checksum that `save` "
        "wrote. Copy or save it again."
    )


def _filled(place: re.Match[bytes], checksum: str) -> bytes:
    return place.string[: place.start(1)] + checksum.encode() + place.string[place.end(1) :]
