"""Cross-validation by subject."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .. import _core
from ..estimators.quadtree_classifier import QuadtreeLBPClassifier
from ..support.arguments import Array, check_bool
from ..support.jobs import Progress
from ..support.labels import check_labels, find_class_indices
from .datasets import Dataset
from .fitting import Cost, check_estimator, fit_and_measure, fit_with_groups, run_estimator_jobs
from .metrics import accuracy_interval
from .provenance import record_provenance
from .results import Result, Summary, summarize_accuracy
from .splits import OPTIMISTIC_PROTOCOL, Split, SplitPlan, plan_folds


@dataclass(frozen=True, eq=False)
class AttributeResult(Result):
    """The result of `cross_validate`.

    Parameters
    ----------
    accuracy : float
        The fraction of correct predictions.
    interval : (float, float)
        Its 95% confidence interval, allowing for errors that cluster within a subject.
    baseline : float
        The accuracy of always predicting the most frequent class.
    classes : array of shape (classes,)
        The distinct labels, sorted.
    confusion : array of shape (classes, classes)
        Counts with the true class in rows and the predicted class in columns.
    predictions : array of shape (tests,)
        The predicted label of each of `probes`.
    probes : array of shape (tests,)
        The indices of the tested images, ascending. With a number of folds it is every image once.
    folds : array of shape (tests,)
        The fold in which each of `probes` was tested.
    correct : bool array of shape (tests,)
        Whether each prediction is right.
    protocol : str
        How the data was split, in words.
    notes : tuple of str
        What a reader must know to interpret the figures.
    provenance : Provenance
        The parameters, data hashes and versions.
    """

    accuracy: float
    interval: tuple[float, float]
    baseline: float
    classes: Array
    confusion: Array
    predictions: Array = field(repr=False)
    probes: Array = field(repr=False)
    folds: Array = field(repr=False)
    correct: Array = field(repr=False)

    @property
    def balanced_accuracy(self) -> float:
        """Return the mean of the accuracies of the tested classes."""
        sizes = self.confusion.sum(axis=1)
        return float((self.confusion.diagonal()[sizes > 0] / sizes[sizes > 0]).mean())

    def _derive_missing_fields(self, state: dict[str, Any]) -> dict[str, Any]:
        return {"probes": np.arange(len(state["predictions"]))}

    def _summarize(self) -> Summary:
        headline, data = summarize_accuracy(self)
        sizes, diagonal = self.confusion.sum(axis=1).tolist(), self.confusion.diagonal().tolist()
        table = [
            {"label": label, "photos": size, "correct": correct, "accuracy": correct / size}
            for label, size, correct in zip(self.classes.tolist(), sizes, diagonal, strict=True)
            if size
        ]
        data |= {"balanced_accuracy": self.balanced_accuracy} | {
            "classes": self.classes.tolist(),
            "confusion": self.confusion.tolist(),
            "probe_indices": self.probes.tolist(),
            "folds": self.folds.tolist(),
            "predictions": self.predictions.tolist(),
        }
        fact = (
            f"Balanced accuracy {self.balanced_accuracy:.1%}. The baseline always predicts the "
            "most frequent label."
        )
        return Summary("Attribute classification", headline, [table], table, data, [fact])


def cross_validate(
    estimator: Any,
    images: ArrayLike,
    y: Any,
    groups: Any = None,
    *,
    folds: Any = 10,
    seed: int | None = None,
    optimistic: bool = False,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> AttributeResult:
    """Measure accuracy on unseen subjects, with everything learned inside each fold.

    Parameters
    ----------
    estimator : scikit-learn classifier of images
        It is cloned for each fold. Any part of it that takes `groups` receives them.
    images : array of shape (n, height, width)
        Face crops.
    y : sequence of length n
        Each image's label.
    groups : sequence of length n, optional
        Each image's subject. If omitted, groups of similar faces are estimated and kept together.
    folds : int, sequence of length n, splitter, or list of (train, test) indices
        A number of folds, of which there is at most one per group; each image's fold; a
        scikit-learn splitter; or the splits themselves.
    seed : int, optional
        Shuffle the subjects among a number of folds. The folds are deterministic without it too.
    optimistic : bool
        Use the quadtree paper's protocol, for a `QuadtreeLBPClassifier`. It learns the regions
        and weights from the test images too, so its accuracy is too high.
    n_jobs : int, optional
        The number of folds that run at once; -1 is all cores.
    progress : callable, optional
        Called with (done, total).

    Returns
    -------
    AttributeResult
        The accuracy, the folds and each image's prediction.

    Raises
    ------
    ValueError
        If `folds` puts a subject of `groups` on both sides, or leaves one class to train on.

    Examples
    --------
    >>> import quadface as qf
    >>> faces = qf.datasets.make_faces(12, 2, size=(48, 48))
    >>> model = qf.FaceClassifier()
    >>> result = cross_validate(model, faces.images, faces.labels, faces.subjects, folds=3)
    >>> result.accuracy, result.baseline
    (1.0, 0.5)
    """
    check_estimator(estimator)
    dataset = Dataset.from_attributes(images, y, groups)
    check_confusion_size(dataset)
    if check_bool(optimistic, "optimistic"):
        if not isinstance(estimator, QuadtreeLBPClassifier):
            raise ValueError(
                "the optimistic protocol is the quadtree paper's: it needs the quadtree method"
            )
        plan = plan_optimistic_protocol(dataset)
        model = clone(estimator).fit(dataset.pixels, dataset.labels)
        predictions = model._predict_training_images(dataset.group_ids)
        outputs = [find_class_indices(dataset.classes, predictions)]
    else:
        plan = plan_folds(dataset, folds, seed)
        jobs = [(estimator, dataset, split) for split in plan.splits]
        outputs = [output for output, _ in run_estimator_jobs(predict_fold, jobs, n_jobs, progress)]
    return build_attribute_result(estimator, dataset, plan, outputs, seed, optimistic)


def check_confusion_size(dataset: Dataset) -> None:
    _core.require_result_fits(8.0 * len(dataset.classes) ** 2)


def plan_optimistic_protocol(dataset: Dataset) -> SplitPlan:
    rows = np.arange(len(dataset.pixels))
    return SplitPlan([Split(rows, rows)], OPTIMISTIC_PROTOCOL, dataset.notes, None)


def predict_fold(
    estimator: Any, dataset: Dataset, split: Split, measures_size: bool = False
) -> tuple[Array, Cost]:
    train = split.get_training_rows(len(dataset.pixels))
    output, cost = fit_and_measure(
        lambda: fit_with_groups(
            estimator, dataset.pixels[train], dataset.labels[train], dataset.group_ids[train]
        ),
        lambda model: model.predict(dataset.pixels[split.test]),
        measures_size,
    )
    predictions = check_labels(output, len(split.test), "predictions")
    class_indices = find_class_indices(dataset.classes, predictions)
    if (class_indices < 0).any():
        raise ValueError(
            f"{type(estimator).__name__} predicted {predictions.tolist()[class_indices.argmin()]!r}"
            ", which is not a label of y"
        )
    return class_indices, cost


def build_attribute_result(
    estimator: Any,
    dataset: Dataset,
    plan: SplitPlan,
    outputs: list[Array],
    seed: int | None,
    optimistic: bool = False,
) -> AttributeResult:
    probes, fold_indices, order = plan.concatenate_tests()
    predicted, expected = np.concatenate(outputs)[order], dataset.class_indices[probes]
    confusion = np.zeros((len(dataset.classes),) * 2, np.int64)
    np.add.at(confusion, (expected, predicted), 1)
    correct = predicted == expected
    return AttributeResult(
        float(correct.mean()),
        accuracy_interval(correct, dataset.group_ids[probes]),
        float(np.bincount(expected).max() / len(expected)),
        dataset.classes,
        confusion,
        dataset.classes[predicted],
        probes,
        fold_indices,
        correct,
        protocol=plan.protocol,
        notes=plan.notes,
        provenance=record_provenance(
            "cross_validate",
            [dataset.fingerprint],
            estimator=estimator,
            folds=plan.argument,
            seed=seed,
            optimistic=optimistic,
        ),
    )
