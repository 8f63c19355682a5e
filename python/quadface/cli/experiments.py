"""What the commands that run an experiment share: its data, its split and its outputs."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from ..support.text import Table
from . import options as o
from .loading import DetectorName, load_faces_with_progress, summarize_faces
from .output import print_result, validate_output_paths
lazy from ..evaluation import Result
lazy from ..evaluation.splits import convert_split_names
lazy from ..io.faces import Faces
lazy from ..io.table_formats import write_csv_table
lazy from ..report.page import write_report
lazy from ..report.skipped import summarize_result

_DEFAULT_FOLD_COUNT, _DEFAULT_GALLERY_SIZE = 10, 2

Folds = Annotated[
    int | None,
    typer.Option(
        help=f"Folds, for an attribute. By default the data's own split, or {_DEFAULT_FOLD_COUNT}."
    ),
]
GallerySize = Annotated[
    int | None,
    typer.Option(
        "--gallery",
        help="Images enrolled per person, for identity. By default the data's own split, or "
        f"{_DEFAULT_GALLERY_SIZE}.",
    ),
]
Repeats = Annotated[int, typer.Option(help="Random gallery draws, for identity.")]
Seed = Annotated[int | None, typer.Option(help="The seed of random folds or gallery draws.")]
Latex = Annotated[Path | None, typer.Option(help="Write the summary tables to this LaTeX file.")]


class LoadingOptions(NamedTuple):
    """The values of the shared options of `loading`."""

    task: o.Task
    size: str | None
    detect: bool
    detector: DetectorName | None
    min_face_size: int | None
    label_column: str | None
    label_pattern: str | None
    subject_pattern: str | None

    def load_faces(self, source: Path, jobs: int) -> Faces:
        return load_faces_with_progress(source, jobs, **self._asdict())

    def describe_source(self, source: Path) -> dict[str, Any]:
        """Return the record from which `rerun_result` loads the same images and labels."""
        return {
            "source": source,
            "size": o.parse_size(self.size),
            "detect": self.detector.value if self.detector else self.detect,
            "min_face_size": self.min_face_size,
            "label": self.label_column,
            "label_pattern": self.label_pattern,
            "subject_pattern": self.subject_pattern,
            "labels_are_subjects": self.task == o.Task.identity,
        }


class SplitOptions(NamedTuple):
    task: o.Task
    folds: int | None
    gallery: int | None
    seed: int | None
    repeats: int = 1

    def validate(self) -> None:
        if self.task == o.Task.attribute and (self.gallery is not None or self.repeats != 1):
            raise ValueError("--gallery and --repeats need --task identity")
        if self.task == o.Task.identity and self.folds is not None:
            raise ValueError("--folds needs --task attribute")

    def build_arguments(self, faces: Faces) -> dict[str, Any]:
        """Return the experiment's arguments. Any of the options overrides the data's own split."""
        has_options = (self.folds, self.gallery, self.seed, self.repeats) != (None, None, None, 1)
        split = None if has_options else convert_split_names(faces.splits)
        arguments: dict[str, Any] = {"seed": self.seed}
        if self.task == o.Task.attribute:
            count = _DEFAULT_FOLD_COUNT if self.folds is None else self.folds
            return arguments | {"groups": faces.subjects, "folds": [split] if split else count}
        count = _DEFAULT_GALLERY_SIZE if self.gallery is None else self.gallery
        arguments["gallery"] = split or count
        return arguments if self.repeats == 1 else arguments | {"repeats": self.repeats}


class OutputOptions(NamedTuple):
    report: Path | None
    csv: Path | None
    latex: Path | None
    force: bool
    as_json: bool
    show_faces: bool = False

    def validate(self, *inputs: Path | None) -> None:
        validate_output_paths(self.force, self.report, self.csv, self.latex, inputs=inputs)

    def write_tables(self, result: Result, details: Table) -> None:
        if self.csv:
            write_csv_table(details, self.csv)
        if self.latex:
            result.to_latex(self.latex)

    def write_result(
        self,
        result: Result,
        faces: Faces,
        sources: list[dict[str, Any]],
        settings: dict[str, Any],
        model: Any = None,
    ) -> None:
        """Write the files and print the result. `model` is the fitted model that a report draws."""
        summary, facts = summarize_result(result, faces), summarize_faces(faces)
        self.write_tables(result, summary.details)
        if self.report:
            listed = {name: value for name, value in (settings | facts).items() if value}
            listed.pop("skipped", None)
            write_report(
                result, self.report, faces, model, settings=listed, show_faces=self.show_faces
            )
        versions = result.provenance.versions
        method = f" by {settings['method']}" if "method" in settings else ""
        lines = [
            f"{summary.title}{method} on {len(faces)} photos, {facts['preprocessing']}.",
            f"Protocol: {result.protocol}.",
            f"Instruction set: {versions['instruction_set']}",
            *(f"Note: {note}" for note in result.notes),
            "",
            summary.headline,
            *summary.facts,
        ]
        data = summary.data | result.to_dict(sources) | settings | facts
        data |= {"instruction_set": versions["instruction_set"], "versions": versions}
        print_tables(self.as_json, data, lines, summary.tables)


def print_tables(
    as_json: bool, data: dict[str, Any], lines: list[str], tables: list[Table]
) -> None:
    print_result(as_json, data, lines, tables[0])
    for table in () if as_json else tables[1:]:
        print_result(False, {}, [], table)
