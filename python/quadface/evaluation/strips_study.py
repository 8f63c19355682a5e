"""The strips paper's study: the whole face against 2 to 8 strips of four kinds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..estimators.subspace_classifier import METRICS, SUBSPACES, SubspaceClassifier
from ..imaging.resampling import resize
from ..matching.fusion import FUSIONS
from ..regions.geometry import ORIENTATIONS, Regions
from ..support.arguments import Array, Shape, check_bool, check_choice, check_integer
from ..support.jobs import Progress, run_jobs
from .datasets import Dataset
from .fitting import fit_and_measure
from .identity import DEFAULT_RANK_COUNT
from .provenance import record_provenance
from .results import Result, Summary
from .splits import Split, plan_galleries

PAPER_SIZE = (45, 35)


class StripsRow(NamedTuple):
    """One method on one layout in a `StripsStudy`.

    Parameters
    ----------
    method : str
        The subspace method.
    kind : str
        "whole face", "horizontal", "overlapped vertical" and so on.
    strips : int
        The number of strips.
    overlap : float
        The fraction of a strip that it shares with the previous one.
    selection : float
        The layout's rank-1 accuracy on all probes, by which layouts are selected.
    accuracy : float
        The same, except in `StripsStudy.best`.
    fit_seconds, rank_seconds : float
        The time to fit the gallery, and to rank all probes.
    model_bytes : int
        The memory of the means, bases and gallery.
    cmc : tuple of float
        The cumulative match curve, which starts at `accuracy`.
    """

    method: str
    kind: str
    strips: int
    overlap: float
    selection: float
    accuracy: float
    fit_seconds: float
    rank_seconds: float
    model_bytes: int
    cmc: tuple[float, ...]


@dataclass(frozen=True)
class StripsStudy(Result):
    """The result of `strips_study`.

    Parameters
    ----------
    rows : tuple of StripsRow
        One for each method and layout.
    selected_rows : tuple of StripsRow
        What `best` returns.
    protocol : str
        How the data was split, in words.
    notes : tuple of str
        What a reader must know to interpret the figures.
    provenance : Provenance
        The parameters, data hashes and versions.
    """

    rows: tuple[StripsRow, ...]
    selected_rows: tuple[StripsRow, ...]

    def best(self) -> list[StripsRow]:
        """Return the layout with the highest `selection` for each method and kind.

        Unless the study is optimistic, `accuracy` and `cmc` are those of the selection procedure:
        each subject is scored with the layout that is best on all the other subjects.

        Returns
        -------
        list of StripsRow
            Among equal layouts, the first.
        """
        return list(self.selected_rows)

    def _derive_missing_fields(self, state: dict[str, Any]) -> dict[str, Any]:
        rows = state["rows"]
        kinds = (
            [row for row in rows if row[:2] == kind]
            for kind in dict.fromkeys(row[:2] for row in rows)
        )
        return {"selected_rows": tuple(max(kind, key=lambda row: row.selection) for kind in kinds)}

    def _summarize(self) -> Summary:
        rows, best = [row._asdict() for row in self.rows], [row._asdict() for row in self.best()]
        details = [
            {key: value for key, value in row.items() if key != "cmc"}
            | {f"rank_{rank}": value for rank, value in enumerate(row["cmc"], 1)}
            for row in rows
        ]
        table = [
            {key: row[key] for key in ("method", "kind", "strips", "overlap", "accuracy")}
            | {"ms": round(1000 * (row["fit_seconds"] + row["rank_seconds"]))}
            | {"KB": row["model_bytes"] // 1000}
            for row in best
        ]
        headline = "The selected layout of each method and kind, at rank 1"
        return Summary("Strips study", headline, [table], details, {"rows": rows, "best": best})


class _ScoredLayout(NamedTuple):
    row: StripsRow
    # For each probe, the rank of its subject from 0, or len(row.cmc) if it is not among them.
    true_ranks: Array


def strips_study(
    images: ArrayLike,
    labels: Any,
    *,
    gallery: int | ArrayLike = 2,
    methods: Sequence[str] = SUBSPACES,
    counts: Sequence[int] = range(2, 9),
    overlaps: Sequence[float] = (0.25, 0.5, 0.75),
    metric: str = "euclidean",
    fusion: str = "borda",
    size: Shape | None = PAPER_SIZE,
    ranks: int = DEFAULT_RANK_COUNT,
    seed: int | None = None,
    optimistic: bool = False,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> StripsStudy:
    """Measure the match curve, time and memory of each subspace method and strip layout.

    Parameters
    ----------
    images : array of shape (n, height, width)
        Face crops.
    labels : sequence of length n
        Each image's subject.
    gallery : int, or bool array of shape (n,)
        As in `evaluate_identity`.
    methods : sequence of {"pca", "lda", "ica"}
        The subspace methods.
    counts : sequence of int
        The numbers of strips.
    overlaps : sequence of float
        The overlaps that are tried besides 0.
    metric : {"euclidean", "cosine", "manhattan"}
        The distance within a strip's subspace.
    fusion : {"borda", "vote", "sum"}
        How the strips' rankings are combined; see `fuse`.
    size : (height, width) or None
        The size to which images are resized. None keeps theirs.
    ranks : int
        The length of the cumulative match curves.
    seed : int, optional
        Draw the gallery at random. By default each subject's first images are enrolled.
    optimistic : bool
        Select and score each layout on the same probes, as the paper does. By default each subject
        is scored with the layout that is best on all the other subjects.
    n_jobs : int, optional
        The number of layouts that run at once; -1 is all cores.
    progress : callable, optional
        Called with (done, total).

    Returns
    -------
    StripsStudy
        A row for each method and layout.

    Raises
    ------
    ValueError
        If fewer than two subjects have probes, or the strips do not fit in `size`.

    References
    ----------
    Toygar and Acan, "Overlapping on Partitioned Facial Images".

    Examples
    --------
    >>> import quadface as qf
    >>> faces = qf.datasets.make_faces(6, 4, size=(45, 35))
    >>> study = strips_study(faces.images, faces.subjects, methods=["pca"], counts=[2], overlaps=[])
    >>> [row.kind for row in study.best()]
    ['whole face', 'horizontal', 'vertical']
    """
    methods = [check_choice(method, "methods", SUBSPACES) for method in methods]
    if not methods:
        raise ValueError(f"methods is empty: pass some of {SUBSPACES}")
    counts, overlaps, ranks = list(counts), list(overlaps), check_integer(ranks, "ranks")
    dataset = Dataset.from_identities(images, labels)
    plan = plan_galleries(dataset, gallery, seed=seed)
    provenance = record_provenance(
        "strips_study",
        [dataset.fingerprint],
        gallery=plan.argument,
        methods=methods,
        counts=counts,
        overlaps=overlaps,
        metric=check_choice(metric, "metric", METRICS),
        fusion=check_choice(fusion, "fusion", FUSIONS),
        size=size,
        ranks=ranks,
        seed=seed,
        optimistic=check_bool(optimistic, "optimistic"),
    )
    (split,), notes = plan.splits, plan.notes
    subjects = dataset.class_ids[split.test]
    if not optimistic and len(np.unique(subjects)) < 2:
        raise ValueError("selecting a layout needs probes of at least two subjects")
    gallery_size = len(split.get_training_rows(len(dataset.pixels)))
    if "lda" in methods and len(methods) > 1 and gallery_size == len(dataset.classes):
        methods.remove("lda")
        notes += ("LDA was left out: it needs two gallery images of at least one subject.",)
    if size is not None:
        dataset = replace(dataset, pixels=resize(dataset.pixels, size))

    layouts = [(1, ORIENTATIONS[0], 0.0)] + [
        (count, orientation, overlap)
        for overlap in (0.0, *overlaps)
        for orientation in ORIENTATIONS
        for count in counts
    ]
    options = {"metric": metric, "fusion": fusion, "candidates": "images"}
    jobs = [
        (dataset, split, ranks, options, method, *layout)
        for method in methods
        for layout in layouts
    ]
    scored = run_jobs(_score_layout, jobs, n_jobs, progress)
    selected_rows = tuple(
        _select_layout([each for each in scored if each.row[:2] == kind], subjects, optimistic)
        for kind in dict.fromkeys(each.row[:2] for each in scored)
    )
    protocol = "{}, at {}x{}. ".format(plan.protocol, *dataset.pixels.shape[1:]) + (
        "Optimistic, as in the strips paper: each layout is the best on the probes it is scored on"
        if optimistic
        else "Each person is scored with the layout that is best on all the other people"
    )
    return StripsStudy(
        tuple(each.row for each in scored),
        selected_rows,
        protocol=protocol,
        notes=notes,
        provenance=provenance,
    )


def _score_layout(
    dataset: Dataset,
    split: Split,
    top: int,
    options: dict[str, Any],
    method: str,
    count: int,
    orientation: str,
    overlap: float,
) -> _ScoredLayout:
    pixels, class_ids = dataset.pixels, dataset.class_ids
    regions = Regions.strips(pixels.shape[1:], count, orientation, overlap)
    model = SubspaceClassifier(method, regions, **options)
    ranked, cost = fit_and_measure(
        lambda: model.fit(pixels[split.train], class_ids[split.train]),
        lambda fitted: fitted.rank(pixels[split.test], top).labels,
        measures_size=False,
    )
    is_true = ranked == class_ids[split.test, None]
    true_ranks = np.where(is_true.any(axis=1), is_true.argmax(axis=1), ranked.shape[1])
    cmc = _compute_cmc(true_ranks, ranked.shape[1])
    kind = "whole face" if count == 1 else f"overlapped {orientation}" if overlap else orientation
    row = StripsRow(method, kind, count, overlap, cmc[0], cmc[0], *cost[:2], model.nbytes_, cmc)
    return _ScoredLayout(row, true_ranks)


def _select_layout(candidates: list[_ScoredLayout], subjects: Array, optimistic: bool) -> StripsRow:
    best = max((each.row for each in candidates), key=lambda row: row.selection)
    if optimistic:
        return best
    true_ranks = np.array([each.true_ranks for each in candidates])
    correct_counts = np.array([np.bincount(subjects, ranks == 0) for ranks in true_ranks])
    selected = (correct_counts.sum(axis=1, keepdims=True) - correct_counts).argmax(axis=0)
    cmc = _compute_cmc(true_ranks[selected[subjects], np.arange(len(subjects))], len(best.cmc))
    return best._replace(accuracy=cmc[0], cmc=cmc)


def _compute_cmc(true_ranks: Array, length: int) -> tuple[float, ...]:
    return tuple((true_ranks[:, None] <= np.arange(length)).mean(axis=0).tolist())
