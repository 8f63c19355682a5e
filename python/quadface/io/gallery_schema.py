"""The tables of a gallery database and the encoding of their rows. docs/service.md describes them.

SQLite's secure_delete overwrites deleted rows, but not the copies that an earlier rebalancing of
the B-tree left in the unused part of a page. VACUUM would remove those in time proportional to the
file. Instead every row with personal data starts with one page of zeros, which moves the data to
overflow pages. Those are never copied, and are overwritten when freed. For the same reason no
index contains personal data.
"""

import json
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from ..support.arguments import Array, Shape

APPLICATION_ID = int.from_bytes(b"QFDB")
SCHEMA_VERSION = 1
PAGE_SIZE = 1024
PADDING = f"zeroblob({PAGE_SIZE})"

SCHEMA = f"""
CREATE TABLE metadata (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE labels (
    label_id INTEGER PRIMARY KEY AUTOINCREMENT,
    padding BLOB NOT NULL,
    label TEXT NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE templates (
    template_id INTEGER PRIMARY KEY AUTOINCREMENT,
    label_id INTEGER NOT NULL REFERENCES labels,
    padding BLOB NOT NULL,
    source BLOB NOT NULL,
    content_sha256 TEXT NOT NULL,
    enrolled_at TEXT NOT NULL,
    geometry TEXT NOT NULL,
    crop_height INTEGER NOT NULL,
    crop_width INTEGER NOT NULL,
    embedding BLOB NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE INDEX templates_by_label ON templates (label_id);
CREATE TABLE lbp_descriptors (
    template_id INTEGER PRIMARY KEY REFERENCES templates ON DELETE CASCADE,
    padding BLOB NOT NULL,
    descriptor BLOB NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE changes (revision INTEGER PRIMARY KEY, nonce INTEGER NOT NULL, label_id INTEGER);
INSERT INTO changes VALUES (1, random(), NULL);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
"""
TEMPLATE_COLUMNS = (
    "label_id, source, content_sha256, enrolled_at, geometry, crop_height, crop_width, embedding"
)
# Text is read as blobs, because damaged text may not be UTF-8.
SELECT_TEMPLATES = (
    "SELECT template_id, label_id, source, CAST(content_sha256 AS BLOB), "
    "CAST(enrolled_at AS BLOB), CAST(geometry AS BLOB), crop_height, crop_width, embedding, "
    "checksum FROM templates"
)

type BoundingBox = tuple[int, int, int, int]


@dataclass(frozen=True, slots=True)
class Template:
    """The provenance of one enrolled face.

    Parameters
    ----------
    template_id : int
        Unique in its gallery, and never reused.
    label : str
        The person.
    source : str
        The absolute path of the image, or a name such as ``"<image 0>"`` for one in memory.
    bbox : tuple of int
        (left, top, width, height) in pixels of the upright image.
    content_sha256 : str
        The hash of the image's file, or of the pixels of a decoded image.
    enrolled_at : datetime
        In UTC.
    """

    template_id: int
    label: str
    source: str
    bbox: BoundingBox
    content_sha256: str
    enrolled_at: datetime


class FaceRecord(NamedTuple):
    """Everything that a template stores except its identifiers."""

    source: str
    content_sha256: str
    enrolled_at: datetime
    bbox: BoundingBox
    landmarks: Array
    # The image's shape if it is a tight crop, whose LBP descriptor is of the entire image.
    crop_shape: Shape | None
    embedding: Array
    lbp_descriptor: Array | None = None

    def describe_template(self, template_id: int, label: str) -> Template:
        return Template(
            template_id, label, self.source, self.bbox, self.content_sha256, self.enrolled_at
        )


class TemplateRow(NamedTuple):
    """A result of SELECT_TEMPLATES. Loading a gallery decodes only a few of its columns."""

    template_id: int
    label_id: int
    source: bytes
    content_sha256: bytes
    enrolled_at: bytes
    geometry: bytes
    crop_height: int
    crop_width: int
    embedding: bytes
    checksum: int

    @property
    def is_intact(self) -> bool:
        return compute_checksum(*self[1:-1]) == self.checksum

    def decode_record(self) -> FaceRecord:
        geometry = json.loads(self.geometry)
        return FaceRecord(
            os.fsdecode(self.source),
            self.content_sha256.decode(),
            datetime.fromisoformat(self.enrolled_at.decode()),
            tuple(geometry["bbox"]),
            np.array(geometry["landmarks"]),
            (self.crop_height, self.crop_width) if self.crop_height else None,
            decode_embeddings([self])[0],
        )


def decode_embeddings(rows: Sequence[TemplateRow]) -> Array:
    return np.frombuffer(b"".join([row.embedding for row in rows]), "<f4").reshape(len(rows), -1)


def compute_checksum(*values: object) -> int:
    """Return the CRC-32 of blobs and of the UTF-8 text of other values; SQLite stores none."""
    checksum = 0
    for value in values:
        checksum = zlib.crc32(value if isinstance(value, bytes) else str(value).encode(), checksum)
    return checksum


def encode_template(label_id: int, record: FaceRecord) -> tuple[Any, ...]:
    """Return the values of TEMPLATE_COLUMNS and their checksum."""
    geometry = {"bbox": record.bbox, "landmarks": record.landmarks.round(2).tolist()}
    values = (
        label_id,
        os.fsencode(record.source),
        record.content_sha256,
        record.enrolled_at.isoformat(),
        json.dumps(geometry),
        *(record.crop_shape or (0, 0)),
        record.embedding.astype("<f4").tobytes(),
    )
    return *values, compute_checksum(*values)
