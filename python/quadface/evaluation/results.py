"""What every result shares: its summary, and its export as CSV, JSON and LaTeX."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..io.entries import Skipped
from ..io.table_formats import format_latex, write_csv_table, write_text
from ..support.atomic_write import AnyPath
from ..support.text import Table
from .provenance import Provenance

RESULT_FORMAT = 1


@dataclass(frozen=True)
class Summary:
    """What is said about a result, alike in the terminal, JSON, CSV, LaTeX and HTML."""

    title: str
    headline: str
    tables: list[Table]  # short enough to read or print
    details: Table  # complete
    data: dict[str, Any]
    facts: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(ABC):
    """The base class of every result and study.

    Parameters
    ----------
    protocol : str
        How the data was split, in words.
    notes : tuple of str
        What a reader must know to interpret the figures.
    provenance : Provenance
        The parameters, data hashes and versions.
    """

    protocol: str
    notes: tuple[str, ...]
    provenance: Provenance = field(repr=False, hash=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "provenance" not in state:
            # Version 0.1.0 recorded neither the provenance nor the per-image arrays.
            defaults: dict[str, Any] = {each.name: np.empty(0, np.int64) for each in fields(self)}
            defaults["provenance"] = Provenance("", {}, [], {"quadface": "0.1.0"})
            state = defaults | self._derive_missing_fields(state) | state
        vars(self).update(state)

    def _derive_missing_fields(self, state: dict[str, Any]) -> dict[str, Any]:
        return {}

    @abstractmethod
    def _summarize(self) -> Summary: ...

    def to_dict(self, source: Any = None) -> dict[str, Any]:
        """Return every figure and the provenance as JSON values.

        Parameters
        ----------
        source : path or dict, or a list with one for each data set, optional
            Where `quadface rerun` finds the images: a path, or arguments of `load_faces` by name.

        Returns
        -------
        dict
            What `to_json` writes.
        """
        provenance: dict[str, Any] = asdict(self.provenance) | {"format": RESULT_FORMAT}
        if source is not None:
            sources = source if isinstance(source, list | tuple) else [source]
            provenance["datasets"] = _attach_sources(provenance["datasets"], sources)
        document = self._summarize().data | {
            "protocol": self.protocol,
            "notes": self.notes,
            "provenance": provenance,
        }
        values: dict[str, Any] = json.loads(json.dumps(document, default=str))
        return values

    def to_json(self, path: AnyPath | None = None, *, source: Any = None) -> str:
        """Export every figure and the provenance, in the form that `rerun_result` reads.

        Parameters
        ----------
        path : path, optional
            A file to write or replace.
        source : path or dict, or a list with one for each data set, optional
            Where `quadface rerun` finds the images: a path, or arguments of `load_faces` by name.

        Returns
        -------
        str
            The JSON text.
        """
        return write_text(json.dumps(self.to_dict(source), indent=1) + "\n", path)

    def to_csv(self, path: AnyPath | None = None) -> str:
        """Export the complete table, at full precision.

        Parameters
        ----------
        path : path, optional
            A file to write or replace.

        Returns
        -------
        str
            The CSV text.
        """
        return write_csv_table(self._summarize().details, path)

    def to_latex(self, path: AnyPath | None = None) -> str:
        """Export the summary tables as `tabular` environments for the booktabs package.

        Parameters
        ----------
        path : path, optional
            A file to write or replace.

        Returns
        -------
        str
            The LaTeX text.
        """
        return write_text("\n".join(map(format_latex, self._summarize().tables)), path)


def summarize_accuracy(result: Any) -> tuple[str, dict[str, Any]]:
    low, high = result.interval
    return (
        f"Accuracy {result.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}; baseline "
        f"{result.baseline:.1%})",
        {"accuracy": result.accuracy, "interval": [low, high], "baseline": result.baseline},
    )


def tabulate_skipped(skipped: list[Skipped]) -> Table:
    return [{"skipped": str(path), "reason": reason} for path, reason in skipped]


def _attach_sources(datasets: list[dict[str, Any]], sources: Sequence[Any]) -> list[dict[str, Any]]:
    if len(sources) != len(datasets):
        raise ValueError(f"source has {len(sources)} entries; expected {len(datasets)}")
    arguments = [dict(each) if isinstance(each, Mapping) else {"source": each} for each in sources]
    return [
        dataset | {"load_faces": each | {"source": Path(each["source"]).expanduser().absolute()}}
        for dataset, each in zip(datasets, arguments, strict=True)
    ]
