"""The gallery database. Each method is one transaction, or joins the caller's."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..support.arguments import Array
from ..support.atomic_write import AnyPath, resolve_output_path, write_atomically
from ..support.label_text import check_label_collisions
from . import gallery_schema as schema
from .gallery_schema import (
    PADDING,
    TEMPLATE_COLUMNS,
    FaceRecord,
    Template,
    TemplateRow,
    compute_checksum,
)
from .sqlite_file import SqliteFile, create_private_file

# A reader that is further behind than this reloads every label.
_MAX_LOGGED_CHANGES = 10_000


class Revision(NamedTuple):
    """A state of a database. The nonce tells a restored backup from the file that it replaced."""

    number: int
    nonce: int


class GalleryDatabase(SqliteFile):
    """Labels and templates in a file, which is created if `initial_metadata` is given."""

    def __init__(
        self, path: AnyPath | None, initial_metadata: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(None if path is None else resolve_output_path(path), schema.PAGE_SIZE)
        if self.path is not None:
            if initial_metadata is not None:
                create_private_file(self.path)
            if not self.path.exists():
                raise FileNotFoundError(f"the gallery database {path} does not exist")
            if not self.path.is_file():
                raise ValueError(f"{path} is not a gallery database: it is not a regular file")
        if initial_metadata is not None and self._is_empty():
            self._create_schema(initial_metadata)
        self._check_schema()

    def _is_empty(self) -> bool:
        with self.begin_transaction() as connection:
            return connection.execute("SELECT 1 FROM sqlite_schema").fetchone() is None

    def _create_schema(self, metadata: Mapping[str, Any]) -> None:
        if self.path is not None:
            # SQLite treats a file of one byte as empty.
            if self.path.stat().st_size == 1:
                return
            self.path.chmod(0o600)
        with self.begin_transaction(write=True) as connection:
            if self._is_empty():
                connection.executescript(schema.SCHEMA)
                for key, value in metadata.items():
                    self.write_metadata(key, value)

    def _check_schema(self) -> None:
        with self.begin_transaction() as connection:
            application_id, version = connection.execute(
                "SELECT * FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        if application_id != schema.APPLICATION_ID:
            raise ValueError(
                f"{self} is not a gallery database: its SQLite application_id is {application_id}"
            )
        if version != schema.SCHEMA_VERSION:
            raise ValueError(
                f"{self} has schema version {version}, and this quadface reads version "
                f"{schema.SCHEMA_VERSION}: if the file is newer, upgrade quadface"
            )

    def read_metadata(self) -> dict[str, Any]:
        self._check_schema()
        with self.begin_transaction() as connection:
            rows = connection.execute("SELECT key, value FROM metadata").fetchall()
        try:
            metadata = {key: json.loads(value) for key, value in rows}
        except ValueError:
            metadata = {}
        if "components" not in metadata:
            raise ValueError(f"the metadata of {self} is damaged: restore a backup")
        return metadata

    def write_metadata(self, key: str, value: object) -> None:
        with self.begin_transaction(write=True) as connection:
            connection.execute("REPLACE INTO metadata VALUES (?, ?)", (key, json.dumps(value)))
            self._log_change(None)

    def read_changes(self, since: Revision | None) -> tuple[Revision, set[int] | None]:
        """Return the current revision and the changed label ids; None if that is unknown."""
        with self.begin_transaction() as connection:
            rows = connection.execute(
                "SELECT * FROM changes WHERE revision >= "
                "min(?, (SELECT max(revision) FROM changes)) ORDER BY revision",
                (since.number if since else 2**62,),
            ).fetchall()
        if not rows:
            raise ValueError(f"the table changes of {self} is damaged: restore a backup")
        is_known = rows[0][:2] == since
        return Revision(*rows[-1][:2]), {row[2] for row in rows[1:]} - {None} if is_known else None

    def _log_change(self, label_id: int | None) -> None:
        with self.begin_transaction(write=True) as connection:
            cursor = connection.execute(
                "INSERT INTO changes VALUES (NULL, random(), ?)", (label_id,)
            )
            connection.execute(
                "DELETE FROM changes WHERE revision <= ? - ?",
                (cursor.lastrowid, _MAX_LOGGED_CHANGES),
            )

    def read_labels(self, label_ids: Iterable[int] | None = None) -> dict[int, str]:
        """Return the labels by id: all of them, or those of `label_ids` that exist."""
        labels = {}
        query = "SELECT label_id, CAST(label AS BLOB), checksum FROM labels"
        for label_id, label, checksum in self._select_rows(query, "label_id", label_ids):
            if compute_checksum(label) != checksum:
                raise ValueError(f"label_id {label_id} of {self} is damaged: restore a backup")
            labels[label_id] = label.decode()
        return labels

    def read_template_ids(self, label_ids: Iterable[int] | None = None) -> Array:
        """Return (template_id, label_id) rows in ascending template_id."""
        query = "SELECT template_id, label_id FROM templates"
        rows = np.fromiter(self._select_rows(query, "label_id", label_ids), (np.int64, 2))
        sorted_rows: Array = rows[rows[:, 0].argsort()]
        return sorted_rows

    def read_template_rows(self, template_ids: Iterable[int]) -> list[TemplateRow]:
        """Return the rows that exist, in ascending id. Some may be damaged."""
        rows = self._select_rows(schema.SELECT_TEMPLATES, "template_id", template_ids)
        return list(map(TemplateRow._make, rows))

    def read_records(self, template_ids: Iterable[int]) -> list[tuple[int, int, FaceRecord]]:
        """Return (template_id, label_id, record) in ascending id, or raise if one is damaged."""
        rows = self.read_template_rows(template_ids)
        for row in rows:
            if not row.is_intact:
                raise self.build_damage_error(row.template_id)
        return [(row.template_id, row.label_id, row.decode_record()) for row in rows]

    def read_lbp_descriptors(self, template_ids: Iterable[int]) -> dict[int, Array]:
        """Return the descriptors of those templates that still exist."""
        descriptors = {}
        query = "SELECT template_id, descriptor, checksum FROM lbp_descriptors"
        for template_id, data, checksum in list(
            self._select_rows(query, "template_id", template_ids)
        ):
            if compute_checksum(data) != checksum:
                raise self.build_damage_error(template_id)
            descriptors[template_id] = np.frombuffer(data, np.uint8)
        return descriptors

    def _select_rows(self, query: str, column: str, ids: Iterable[int] | None) -> Iterator[Any]:
        with self.begin_transaction() as connection:
            if ids is None:
                yield from connection.execute(query)
            else:
                yield from connection.execute(
                    f"{query} WHERE {column} IN (SELECT value FROM json_each(?)) ORDER BY {column}",
                    (json.dumps(list(map(int, ids))),),
                )

    def build_damage_error(self, template_id: int) -> ValueError:
        return ValueError(
            f"template {template_id} of {self} is damaged: restore a backup, or remove it with "
            f"remove_template({template_id}) or `quadface remove`, and enroll its image again"
        )

    def find_label_id(self, label: str, labels: Mapping[int, str] | None = None) -> int:
        """Return the id of an enrolled label. `labels` saves reading them."""
        for label_id, text in (self.read_labels() if labels is None else labels).items():
            if text == label:
                return label_id
        raise ValueError(f"the label {label!r} is not enrolled in {self}")

    def list_templates(self, label_id: int | None = None) -> list[Template]:
        label_ids = None if label_id is None else [label_id]
        templates = []
        with self.begin_transaction():
            labels = self.read_labels(label_ids)
            template_ids = self.read_template_ids(label_ids)[:, 0]
            for start in range(0, len(template_ids), 1024):
                templates += [
                    record.describe_template(template_id, labels[owner_id])
                    for template_id, owner_id, record in self.read_records(
                        template_ids[start : start + 1024]
                    )
                ]
        return templates

    def insert_label(self, label: str) -> int:
        with self.begin_transaction(write=True) as connection:
            cursor = connection.execute(
                f"INSERT INTO labels VALUES (NULL, {PADDING}, ?, ?)",
                (label, compute_checksum(label)),
            )
        return cursor.lastrowid or 0

    def insert_template(self, label_id: int, record: FaceRecord) -> int:
        with self.begin_transaction(write=True) as connection:
            cursor = connection.execute(
                f"INSERT INTO templates (padding, {TEMPLATE_COLUMNS}, checksum) "
                f"VALUES ({PADDING}, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                schema.encode_template(label_id, record),
            )
            if record.lbp_descriptor is not None:
                data = record.lbp_descriptor.tobytes()
                connection.execute(
                    f"INSERT INTO lbp_descriptors VALUES (?, {PADDING}, ?, ?)",
                    (cursor.lastrowid, data, compute_checksum(data)),
                )
            self._log_change(label_id)
        return cursor.lastrowid or 0

    def remove_template(self, template_id: int) -> None:
        with self.begin_transaction(write=True) as connection:
            rows = connection.execute(
                "DELETE FROM templates WHERE template_id = ? RETURNING label_id",
                (template_id,),
            ).fetchall()
            if not rows:
                raise ValueError(f"template_id {template_id} does not exist in {self}")
            self._finish_removal(rows[0][0])

    def remove_label(self, label_id: int) -> int:
        """Return the number of templates removed."""
        with self.begin_transaction(write=True) as connection:
            cursor = connection.execute("DELETE FROM templates WHERE label_id = ?", (label_id,))
            self._finish_removal(label_id)
        return cursor.rowcount

    def _finish_removal(self, label_id: int) -> None:
        with self.begin_transaction(write=True) as connection:
            connection.execute(
                "DELETE FROM labels WHERE label_id = :id AND NOT EXISTS "
                "(SELECT 1 FROM templates WHERE label_id = :id)",
                {"id": label_id},
            )
            self._log_change(label_id)

    def rename_label(self, label: str, new_label: str, *, merge: bool = False) -> None:
        with self.begin_transaction(write=True) as connection:
            labels = self.read_labels()
            label_id = self.find_label_id(label, labels)
            del labels[label_id]
            check_label_collisions({*labels.values(), new_label}, "label")
            if new_label not in labels.values():
                connection.execute(
                    "UPDATE labels SET label = ?, checksum = ? WHERE label_id = ?",
                    (new_label, compute_checksum(new_label), label_id),
                )
            elif merge:
                new_id = self.find_label_id(new_label, labels)
                template_ids = self.read_template_ids([label_id])[:, 0]
                for template_id, _, record in self.read_records(template_ids):
                    connection.execute(
                        "UPDATE templates SET label_id = ?, checksum = ? WHERE template_id = ?",
                        (new_id, schema.encode_template(new_id, record)[-1], template_id),
                    )
                self._log_change(new_id)
            else:
                raise ValueError(
                    f"the label {new_label!r} is already enrolled: if it is the same person as "
                    f"{label!r}, pass merge=True (--merge)"
                )
            self._finish_removal(label_id)

    def write_backup(self, path: AnyPath) -> None:
        target = resolve_output_path(path)
        if target.exists():
            self._check_backup_target(target)
        with write_atomically(target, private=True) as temporary_path:
            create_private_file(temporary_path)
            with (
                closing(sqlite3.connect(temporary_path)) as copy,
                self.begin_transaction() as source,
            ):
                # The first read takes the lock, with the connection's timeout.
                self._check_schema()
                source.backup(copy)
        target.chmod(0o600)

    def _check_backup_target(self, target: Path) -> None:
        """Allow only an earlier backup, or an empty file, to be replaced."""
        if self.path is not None and target.samefile(self.path):
            raise ValueError(f"the backup path {target} is the gallery itself")
        if target.stat().st_size > 0:
            # Opening it also rolls back a journal, which would otherwise corrupt the new file.
            try:
                GalleryDatabase(target).close()
            except ValueError as error:
                raise FileExistsError(f"the backup would overwrite another file: {error}") from None
