"""The records that every data set layout is reduced to."""

import re
from pathlib import Path
from typing import NamedTuple

from .images import ImageSource

type EyePositions = tuple[tuple[float, float], ...]

_SPLIT_NAME = re.compile(
    r"(?:(?:seg|images?|imgs?|faces?|data)[ _-]?)?"
    r"(?:(?P<train>train(?:ing)?|gallery|enroll?(?:ment)?)"
    r"|(?P<validation>val|valid|validate|validation|dev)"
    r"|(?P<test>test(?:ing)?|eval(?:uation)?|probes?|query|queries|holdout))"
    r"(?:[ _-]?(?:set|data|dataset|split|images?|imgs?|faces|photos|dir|[0-9]+))?",
    re.IGNORECASE,
)


class Entry(NamedTuple):
    """One image, and what its data set says about it.

    Attributes
    ----------
    source : Path, bytes, Pillow image or array
        An argument for `read_image`.
    label, subject : str or None
    eyes : ((x, y), (x, y)) or None
        In pixels of the upright, full-size image.
    split : {"train", "validation", "test"} or None
    name : str
        For an image in memory, the name in messages, such as "<image 3>".
    possible_label : str or None
        Without a label, the name of a directory that could be either a label or an album.
    """

    source: ImageSource
    label: str | None = None
    subject: str | None = None
    eyes: EyePositions | None = None
    split: str | None = None
    name: str = "<image>"
    possible_label: str | None = None

    @property
    def path(self) -> Path:
        """Return the file's path, or the `name` of an image in memory."""
        return self.source if isinstance(self.source, Path) else Path(self.name)


class Skipped(NamedTuple):
    """A file, or a part of one, that gave no face, and the reason."""

    path: Path
    reason: str


class Listing(NamedTuple):
    """The images to read, and the files that are already known to be left out."""

    entries: list[Entry]
    skipped: list[Skipped]


def parse_split_name(name: str) -> str | None:
    """Return "train", "validation" or "test" for a usual name of a data set split, else None."""
    match = _SPLIT_NAME.fullmatch(name.strip())
    return match.lastgroup if match else None
