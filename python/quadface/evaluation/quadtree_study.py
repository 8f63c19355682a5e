"""The quadtree paper's study: 19 thresholds, with and without merging, and 8 grids."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..descriptors.lbp import LBP
from ..estimators.chi_square_knn import NeighborModel
from ..estimators.lbp_features import check_histogram_memory, check_lbp, compute_region_weights
from ..estimators.quadtree_classifier import INDEX_BYTES_PER_BIN
from ..regions.geometry import Regions
from ..regions.relevance import Relevance, resolve_relevance
from ..support.arguments import Array, check_bool
from ..support.jobs import Progress, raise_if_cancelled, run_jobs
from .attribute import plan_optimistic_protocol
from .cell_histograms import CellHistograms
from .datasets import Dataset
from .provenance import record_provenance
from .results import Result, Summary
from .splits import Split, SplitPlan, plan_folds

THRESHOLDS = tuple(step / 20 for step in range(1, 20))
GRIDS = (2, 4, 8, 16)
_SELECTION_NOTE = (
    "The best of many rows is itself selected on the test images, so it is a little too high."
)


class QuadtreeRow(NamedTuple):
    """One layout in a `QuadtreeStudy`.

    Parameters
    ----------
    family : str
        "split", "split-merge", "weighted grid" or "plain grid".
    setting : float
        The threshold, or the number of cells per side.
    regions : float
        The number of regions, as a mean over the folds.
    accuracy : float
        The fraction of correct predictions.
    """

    family: str
    setting: float
    regions: float
    accuracy: float


@dataclass(frozen=True)
class QuadtreeStudy(Result):
    """The result of `quadtree_study` or `transfer_study`.

    Parameters
    ----------
    rows : tuple of QuadtreeRow
        One for each layout.
    probes : array of shape (tests,)
        The indices of the tested images, ascending.
    folds : array of shape (tests,)
        The fold in which each of `probes` was tested.
    predictions : array of shape (rows, tests)
        Each layout's predicted label for each of `probes`.
    relevance : array of shape (height, width)
        The relevance map, as a mean over the folds.
    protocol : str
        How the data was split, in words.
    notes : tuple of str
        What a reader must know to interpret the figures.
    provenance : Provenance
        The parameters, data hashes and versions.
    """

    rows: tuple[QuadtreeRow, ...]
    probes: Array = field(repr=False, compare=False)
    folds: Array = field(repr=False, compare=False)
    predictions: Array = field(repr=False, compare=False)
    relevance: Array = field(repr=False, compare=False)

    def best(self) -> list[QuadtreeRow]:
        """Return the most accurate row of each family.

        Returns
        -------
        list of QuadtreeRow
            Among equally accurate rows, the one with the fewest regions.
        """
        return [
            max(
                (row for row in self.rows if row.family == family),
                key=lambda row: (row.accuracy, -row.regions),
            )
            for family in dict.fromkeys(row.family for row in self.rows)
        ]

    def _summarize(self) -> Summary:
        rows, best = [row._asdict() for row in self.rows], [row._asdict() for row in self.best()]
        data = {"rows": rows, "best": best}
        return Summary("Quadtree study", "The best layout of each family", [best], rows, data)


class _Layout(NamedTuple):
    family: str
    setting: Any

    def build_regions(self, relevance: Array, min_size: int | None) -> Regions:
        if self.family.endswith("grid"):
            return Regions.grid(relevance.shape, self.setting, self.setting)
        return Regions.quadtree(relevance, self.setting, min_size, self.family == "split-merge")

    def build_trial(self, relevance: Array, min_size: int | None, split_index: int) -> _Trial:
        regions = self.build_regions(relevance, min_size)
        if self.family == "plain grid":
            return _Trial(regions, None, split_index)
        return _Trial(regions, compute_region_weights(regions, relevance).tobytes(), split_index)


class _Trial(NamedTuple):
    """One nearest-neighbour run. It is hashable, since thresholds often give equal runs."""

    regions: Regions
    weights: bytes | None
    split_index: int


def quadtree_study(
    images: ArrayLike,
    y: Any,
    groups: Any = None,
    *,
    thresholds: Sequence[float] = THRESHOLDS,
    grids: Sequence[int] = GRIDS,
    lbp: LBP | None = None,
    relevance: Relevance = None,
    min_size: int | None = None,
    folds: Any = 10,
    seed: int | None = None,
    optimistic: bool = False,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> QuadtreeStudy:
    """Measure the nearest-neighbour accuracy of each quadtree threshold and grid.

    Parameters
    ----------
    images : array of shape (n, height, width)
        Aligned and equalised face crops.
    y : sequence of length n
        Each image's label.
    groups : sequence of length n, optional
        Each image's subject. If omitted, they are estimated.
    thresholds : sequence of float
        The thresholds of `Regions.quadtree`, each tried with and without merging.
    grids : sequence of int
        The cells per side of the grids, each tried with and without weights.
    lbp : LBP, optional
        The operator; ``LBP()`` by default.
    relevance : array of shape (height, width) or callable, optional
        A fixed non-negative map, or a function of (images, labels) that returns one and is called
        on each fold's training images; `relevance_map` by default.
    min_size : int, optional
        As in `Regions.quadtree`.
    folds : int, sequence of length n, splitter, or list of (train, test) indices
        As in `cross_validate`.
    seed : int, optional
        As in `cross_validate`.
    optimistic : bool
        Use the paper's protocol, which learns the map from the test images too.
    n_jobs : int, optional
        The number of layouts that run at once; -1 is all cores.
    progress : callable, optional
        Called with (done, total).

    Returns
    -------
    QuadtreeStudy
        A row for each layout.

    Raises
    ------
    ValueError
        If `folds` puts a subject on both sides, or the relevance map is invalid.

    References
    ----------
    Amaral, Giraldi and Thomaz, "A Statistical Quadtree Decomposition to Improve Face Analysis".

    Examples
    --------
    >>> import quadface as qf
    >>> faces = qf.datasets.make_faces(12, 2, size=(48, 48))
    >>> data = faces.images, faces.labels, faces.subjects
    >>> study = quadtree_study(*data, thresholds=[0.5], grids=[4], lbp=LBP(radius=2), folds=3)
    >>> [row.family for row in study.rows]
    ['split', 'split-merge', 'weighted grid', 'plain grid']
    """
    dataset = Dataset.from_attributes(images, y, groups)
    options = {"thresholds": list(thresholds), "grids": list(grids), "lbp": check_lbp(lbp)}
    layouts = _list_layouts(dataset, thresholds=options["thresholds"], grids=options["grids"])
    if check_bool(optimistic, "optimistic"):
        plan = plan_optimistic_protocol(dataset)
    else:
        plan = plan_folds(dataset, folds, seed)
    training_rows = (split.get_training_rows(len(dataset.pixels)) for split in plan.splits)
    maps = [
        resolve_relevance(relevance, dataset.pixels[rows], dataset.labels[rows])
        for rows in training_rows
    ]
    trials = {
        layout: [layout.build_trial(values, min_size, index) for index, values in enumerate(maps)]
        for layout in layouts
    }
    provenance = record_provenance(
        "quadtree_study",
        [dataset.fingerprint],
        **options,
        relevance=relevance,
        min_size=min_size,
        folds=plan.argument,
        seed=seed,
        optimistic=optimistic,
    )
    return QuadtreeStudy(
        *_run_trials(dataset, plan, trials, check_lbp(lbp), n_jobs, progress),
        np.mean(maps, axis=0),
        protocol=plan.protocol,
        notes=(_SELECTION_NOTE, *plan.notes),
        provenance=provenance,
    )


def transfer_study(
    source: tuple[Any, ...],
    target: tuple[Any, ...],
    *,
    thresholds: Sequence[float] = THRESHOLDS,
    grids: Sequence[int] = GRIDS,
    lbp: LBP | None = None,
    relevance: Relevance = None,
    min_size: int | None = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> QuadtreeStudy:
    """Apply each family's best regions and weights on one data set to another.

    Parameters
    ----------
    source : (images, y, groups)
        The data on which the regions, weights and settings are learned. `groups` is optional.
    target : (images, y, groups)
        Other subjects. If their images have another size, the regions are resized to it.
    thresholds : sequence of float
        As in `quadtree_study`.
    grids : sequence of int
        As in `quadtree_study`.
    lbp : LBP, optional
        As in `quadtree_study`.
    relevance : array of shape (height, width) or callable, optional
        As in `quadtree_study`, for the images of `source`.
    min_size : int, optional
        As in `quadtree_study`, in the pixels of `source`.
    n_jobs : int, optional
        The number of layouts that run at once; -1 is all cores.
    progress : callable, optional
        Called with (done, total).

    Returns
    -------
    QuadtreeStudy
        One row for each family, with its accuracy on `target`.

    Raises
    ------
    ValueError
        If a region has no pixel at the size of `target`.
    """
    source_dataset, dataset = Dataset.from_attributes(*source), Dataset.from_attributes(*target)
    options: dict[str, Any] = {"thresholds": list(thresholds), "grids": list(grids)}
    options |= {"lbp": check_lbp(lbp), "relevance": relevance, "min_size": min_size}
    learned = quadtree_study(
        source_dataset.pixels,
        source_dataset.labels,
        source_dataset.group_ids,
        **options,
        optimistic=True,
        n_jobs=n_jobs,
        progress=progress,
    )
    trials = {}
    for layout in (_Layout(*row[:2]) for row in learned.best()):
        trial = layout.build_trial(learned.relevance, min_size, 0)
        trials[layout] = [trial._replace(regions=trial.regions.resize(dataset.pixels.shape[1:]))]
    fingerprints = [source_dataset.fingerprint, dataset.fingerprint]
    return QuadtreeStudy(
        *_run_trials(dataset, plan_optimistic_protocol(dataset), trials, options["lbp"], n_jobs),
        learned.relevance,
        protocol="Regions, weights and settings are learned on one set; each image of the other "
        "then takes the label of its nearest image of another subject",
        notes=tuple(dict.fromkeys(source_dataset.notes + dataset.notes)),
        provenance=record_provenance("transfer_study", fingerprints, **options),
    )


def _list_layouts(dataset: Dataset, thresholds: Any, grids: Any) -> list[_Layout]:
    layouts = [
        _Layout(family, value) for family in ("split", "split-merge") for value in thresholds
    ]
    layouts += [
        _Layout(family, side)
        for family in ("weighted grid", "plain grid")
        for side in grids
        if side <= min(dataset.pixels.shape[1:])
    ]
    if not layouts:
        raise ValueError("thresholds is empty and no entry of grids fits in the images")
    return layouts


def _run_trials(
    dataset: Dataset,
    plan: SplitPlan,
    trials: dict[_Layout, list[_Trial]],
    lbp: LBP,
    n_jobs: int | None,
    progress: Progress = None,
) -> tuple[tuple[QuadtreeRow, ...], Array, Array, Array]:
    # Trials with equal regions share one set of histograms, whatever their folds and weights.
    by_regions = defaultdict(list)
    for trial in dict.fromkeys(trial for row in trials.values() for trial in row):
        by_regions[trial.regions].append(trial)
    # A job holds the histograms, a copy of the training rows, and their index.
    largest = max(by_regions, key=len)
    check_histogram_memory(lbp, largest, len(dataset.pixels), 4 + INDEX_BYTES_PER_BIN)
    cells = CellHistograms(lbp, dataset.pixels, by_regions)
    jobs = [(dataset, plan.splits, cells, batch) for batch in by_regions.values()]
    outputs = {
        trial: output
        for batch in run_jobs(_predict_trials, jobs, n_jobs, progress)
        for trial, output in batch.items()
    }
    probes, fold_indices, order = plan.concatenate_tests()
    predicted = np.array(
        [np.concatenate([outputs[trial] for trial in row])[order] for row in trials.values()]
    )
    accuracies = (predicted == dataset.class_indices[probes]).mean(axis=1).tolist()
    rows = tuple(
        QuadtreeRow(*layout, float(np.mean([len(trial.regions) for trial in row])), accuracy)
        for (layout, row), accuracy in zip(trials.items(), accuracies, strict=True)
    )
    return rows, probes, fold_indices, dataset.classes[predicted]


def _predict_trials(
    dataset: Dataset, splits: list[Split], cells: CellHistograms, trials: list[_Trial]
) -> dict[_Trial, Array]:
    histograms, outputs = cells.compute_histograms(trials[0].regions), {}
    for trial in trials:
        raise_if_cancelled()
        split = splits[trial.split_index]
        train = split.get_training_rows(len(histograms))
        weights = None if trial.weights is None else np.frombuffer(trial.weights)
        model = NeighborModel.build([histograms[train]], dataset.class_indices[train], weights)
        # In the paper's protocol the probes are the gallery, so their own subjects are excluded.
        groups = dataset.group_ids if np.array_equal(train, split.test) else None
        outputs[trial] = model.predict(histograms[split.test], groups=groups)
    return outputs
