"""The commands that inspect and maintain a .qfdb gallery database."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any
lazy from dataclasses import asdict

import typer

from . import options as o
from .gallery_database import format_count, open_gallery, print_change, print_enrollment, split_bbox
from .output import print_result, validate_output_paths, write_csv
lazy from ..io.gallery_schema import Template
lazy from ..io.table_formats import write_text

Database = Annotated[Path, typer.Argument(metavar="GALLERY", help="A .qfdb gallery database.")]


def list_templates(
    path: Database,
    label: Annotated[str | None, typer.Argument(help="One person. Default: everyone.")] = None,
    csv_path: o.Csv = None,
    force: o.Force = False,
    as_json: o.Json = False,
) -> None:
    """List a gallery's templates, with the source of each."""
    validate_output_paths(force, csv_path, inputs=[path])
    with open_gallery(path) as gallery:
        templates = gallery.list_templates(label)
    rows = [
        {"template_id": template.template_id, "label": template.label}
        | {"enrolled_at": template.enrolled_at.isoformat(timespec="seconds")}
        | split_bbox(template.bbox)
        | {"source": template.source}
        for template in templates
    ]
    _print_templates(templates, rows, f"{format_count(len(rows), 'template')}.", csv_path, as_json)


def remove_templates(
    path: Database,
    template_ids: Annotated[
        list[int], typer.Argument(metavar="TEMPLATE_ID...", help="From `quadface list`.")
    ],
    as_json: o.Json = False,
) -> None:
    """Remove templates from a gallery. `forget` removes a person."""
    template_ids = list(dict.fromkeys(template_ids))
    with open_gallery(path) as gallery:
        gallery.remove_template(*template_ids)
        lines = [f"Removed {format_count(len(template_ids), 'template')}."]
        print_change(gallery, lines, {"removed": template_ids}, as_json)


def rename_label(
    path: Database,
    label: Annotated[str, typer.Argument(help="An enrolled label.")],
    new_label: Annotated[str, typer.Argument(help="Its replacement.")],
    merge: Annotated[
        bool, typer.Option("--merge", help="If NEW_LABEL is enrolled, make the two one person.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Change a person's label in a gallery."""
    with open_gallery(path) as gallery:
        gallery.rename_label(label, new_label, merge=merge)
        data = {"label": label, "new_label": new_label}
        print_change(gallery, [f"Renamed {label} to {new_label}."], data, as_json)


def merge_gallery(
    path: Database,
    other: Annotated[Path, typer.Argument(help="The gallery to copy from. It is not changed.")],
    as_json: o.Json = False,
) -> None:
    """Copy another gallery's templates into a gallery."""
    with open_gallery(path) as gallery:
        print_enrollment(gallery, gallery.merge_gallery(other), as_json)


def write_backup(
    path: Database,
    backup_path: Annotated[Path, typer.Argument(metavar="BACKUP", help="The copy to write.")],
    force: o.Force = False,
    as_json: o.Json = False,
) -> None:
    """Write a consistent copy of a gallery, even while it is in use."""
    validate_output_paths(force, backup_path, inputs=[path])
    with open_gallery(path) as gallery:
        gallery.write_backup(backup_path)
    print_result(as_json, {"backup": str(backup_path)}, [f"Wrote {backup_path}."])


def find_mislabeled(
    path: Database, csv_path: o.Csv = None, force: o.Force = False, as_json: o.Json = False
) -> None:
    """List the templates that match another label better than their own."""
    validate_output_paths(force, csv_path, inputs=[path])
    with open_gallery(path) as gallery:
        templates = gallery.find_mislabeled()
    columns = "template_id", "label", "own_score", "nearest_label", "score", "source"
    rows = [{name: getattr(template, name) for name in columns} for template in templates]
    line = f"Found {format_count(len(rows), 'template')} that may be mislabeled."
    _print_templates(templates, rows, line, csv_path, as_json)


def _print_templates(
    templates: Sequence[Template],
    rows: list[dict[str, Any]],
    line: str,
    csv_path: Path | None,
    as_json: bool,
) -> None:
    if rows:
        write_csv(csv_path, rows)
    else:  # An empty result must still replace an earlier file.
        write_text("template_id,label,source\r\n", csv_path, "utf-8-sig")
    described = [asdict(t) | {"enrolled_at": t.enrolled_at.isoformat()} for t in templates]
    print_result(as_json, {"templates": described}, [line], rows)


COMMANDS: dict[str, Callable[..., None]] = {
    "list": list_templates,
    "remove": remove_templates,
    "rename": rename_label,
    "merge": merge_gallery,
    "backup": write_backup,
    "find-mislabeled": find_mislabeled,
}
