"""Several methods on the same splits, and tests of their differences."""

import itertools
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..support.arguments import Array, check_finite_float
from ..support.jobs import Progress
from ..support.text import Table
from .attribute import AttributeResult, build_attribute_result, check_confusion_size, predict_fold
from .datasets import Dataset
from .fitting import Cost, check_can_rank, check_estimator, run_estimator_jobs
from .identity import DEFAULT_RANK_COUNT, IdentityResult, build_identity_result, rank_probes
from .provenance import record_provenance
from .results import Result, Summary
from .significance import adjust_p_values, compute_difference_interval, compute_sign_flip_p_value
from .splits import Split, plan_folds, plan_galleries


class MethodRow(NamedTuple):
    """The accuracy and cost of one method in a `Comparison`.

    Parameters
    ----------
    method : str
        The method's name.
    accuracy : float
        The fraction of correct predictions.
    interval : (float, float)
        Its 95% confidence interval, allowing for errors that cluster within a subject.
    fit_seconds : float
        The median time of one fit.
    predict_seconds : float
        The time per test image, as the median over the splits.
    model_bytes : int or None
        The size of the first split's model as a pickle, or None if it cannot be pickled.
    """

    method: str
    accuracy: float
    interval: tuple[float, float]
    fit_seconds: float
    predict_seconds: float
    model_bytes: int | None


class PairedDifference(NamedTuple):
    """The test of one pair of methods in a `Comparison`.

    Parameters
    ----------
    first, second : str
        The methods' names.
    difference : float
        The accuracy of `first` minus that of `second`.
    interval : (float, float)
        Its 95% confidence interval, clustered by subject and not corrected for other pairs.
    p_value : float
        Of the exact, two-sided permutation test by subject.
    adjusted_p_value : float
        After Holm's correction over all pairs.
    is_significant : bool
        Whether `adjusted_p_value` is at most `alpha`.
    """

    first: str
    second: str
    difference: float
    interval: tuple[float, float]
    p_value: float
    adjusted_p_value: float
    is_significant: bool


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """The result of `compare_methods`.

    Parameters
    ----------
    rows : tuple of MethodRow
        One for each method, in the order given.
    differences : tuple of PairedDifference
        One for each pair of methods.
    results : dict of AttributeResult or IdentityResult
        Each method's own result, by name.
    alpha : float
        The family-wise significance level.
    protocol : str
        How the data was split, in words.
    notes : tuple of str
        What a reader must know to interpret the figures.
    provenance : Provenance
        The parameters, data hashes and versions.
    """

    rows: tuple[MethodRow, ...]
    differences: tuple[PairedDifference, ...]
    results: dict[str, AttributeResult | IdentityResult] = field(repr=False)
    alpha: float

    def _summarize(self) -> Summary:
        best = max(self.rows, key=lambda row: row.accuracy)
        tied = [
            pair.second if pair.first == best.method else pair.first
            for pair in self.differences
            if best.method in pair[:2] and not pair.is_significant
        ]
        headline = f"{best.method} has the highest accuracy, {best.accuracy:.1%}, " + (
            f"but does not differ significantly from {', '.join(tied)}"
            if tied
            else "and differs significantly from every other method"
        )
        methods: Table = [
            {"method": row.method, "accuracy": row.accuracy}
            | {"95% interval": "{:.1%} to {:.1%}".format(*row.interval)}
            | {"fit (s)": row.fit_seconds, "predict (ms)": 1000 * row.predict_seconds}
            | {"size (KB)": row.model_bytes and row.model_bytes / 1000}
            for row in self.rows
        ]
        pairs: Table = [
            {"method": pair.first, "versus": pair.second, "difference": f"{pair.difference:+.1%}"}
            | {"95% interval": "{:+.1%} to {:+.1%}".format(*pair.interval)}
            | {"p": pair.p_value, "adjusted p": pair.adjusted_p_value}
            | {"significant": "yes" if pair.is_significant else "no"}
            for pair in self.differences
        ]
        details = [
            {key: value for key, value in row._asdict().items() if key != "interval"}
            | {"interval_low": row.interval[0], "interval_high": row.interval[1]}
            for rows in (self.rows, self.differences)
            for row in rows
        ]
        data = {
            "rows": [row._asdict() for row in self.rows],
            "differences": [pair._asdict() for pair in self.differences],
            "results": {name: result._summarize().data for name, result in self.results.items()},
        }
        fact = (
            "Differences are tested by permutation by subject, with Holm's correction, at a "
            f"level of {self.alpha:g}."
        )
        title = "Comparison of methods"
        return Summary(title, headline, [methods, pairs], details, data, [fact])


def compare_methods(
    estimators: Mapping[str, Any],
    images: ArrayLike,
    y: Any,
    groups: Any = None,
    *,
    folds: Any = None,
    gallery: int | ArrayLike | None = None,
    repeats: int = 1,
    seed: int | None = None,
    alpha: float = 0.05,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Comparison:
    """Evaluate methods on the same splits, and test each pair's difference by subject.

    One subject's errors are correlated, so a test by image, such as McNemar's, finds differences
    that do not exist. This test exchanges the two methods' predictions for entire subjects.

    Parameters
    ----------
    estimators : dict of scikit-learn classifiers of images
        Two or more methods by name.
    images : array of shape (n, height, width)
        Face crops.
    y : sequence of length n
        Each image's label: an attribute, or with `gallery` its subject.
    groups : sequence of length n, optional
        Each image's subject, for an attribute. If omitted, they are estimated.
    folds : int, sequence of length n, splitter, or list of (train, test) indices, optional
        As in `cross_validate`; 10 by default.
    gallery : int, or bool array of shape (n,), optional
        Compare at identification, with this gallery as in `evaluate_identity`.
    repeats : int
        The number of random gallery draws.
    seed : int, optional
        The seed of the folds or of the draws.
    alpha : float
        The probability of reporting any difference among equally good methods.
    n_jobs : int, optional
        The number of fits that run at once; -1 is all cores. Times are most precise with one.
    progress : callable, optional
        Called with (done, total).

    Returns
    -------
    Comparison
        Each method's accuracy, time and size, and each pair's test.

    Raises
    ------
    ValueError
        If there are fewer than two methods, or arguments of both tasks are given.

    References
    ----------
    Holm, "A Simple Sequentially Rejective Multiple Test Procedure", 1979.

    Examples
    --------
    >>> import quadface as qf
    >>> from sklearn.dummy import DummyClassifier
    >>> faces = qf.datasets.make_faces(12, 2, size=(48, 48))
    >>> methods = {"LBP": qf.FaceClassifier(), "constant": DummyClassifier()}
    >>> comparison = compare_methods(methods, faces.images, faces.labels, faces.subjects, folds=3)
    >>> comparison.differences[0].difference, comparison.differences[0].is_significant
    (0.5, True)
    """
    _check_estimators(estimators)
    if not 0 < check_finite_float(alpha, "alpha") < 1:
        raise ValueError(f"alpha must be between 0 and 1, not {alpha}")
    if gallery is None:
        if repeats != 1:
            raise ValueError("repeats draws random galleries, so it needs gallery")
        dataset = Dataset.from_attributes(images, y, groups)
        check_confusion_size(dataset)
        plan = plan_folds(dataset, 10 if folds is None else folds, seed)
    else:
        if groups is not None or folds is not None:
            raise ValueError("with gallery, y holds the subjects: pass neither groups nor folds")
        for estimator in estimators.values():
            check_can_rank(estimator)
        dataset = Dataset.from_identities(images, y)
        plan = plan_galleries(dataset, gallery, repeats, seed)

    ranks = () if gallery is None else (DEFAULT_RANK_COUNT,)
    jobs = [
        (estimator, dataset, split, *ranks, index == 0)
        for estimator in estimators.values()
        for index, split in enumerate(plan.splits)
    ]
    finished = run_estimator_jobs(rank_probes if ranks else predict_fold, jobs, n_jobs, progress)

    rows, results = [], dict[str, AttributeResult | IdentityResult]()
    for (name, estimator), batch in zip(
        estimators.items(), itertools.batched(finished, len(plan.splits), strict=True), strict=True
    ):
        outputs = [output for output, _ in batch]
        if gallery is None:
            results[name] = build_attribute_result(estimator, dataset, plan, outputs, seed)
        else:
            parameters = {"repeats": repeats, "seed": seed, "false_accept_rate": None}
            results[name] = build_identity_result(
                dataset,
                plan,
                outputs,
                None,
                estimator=estimator,
                ranks=DEFAULT_RANK_COUNT,
                **parameters,
            )
        rows.append(_build_row(name, results[name], [cost for _, cost in batch], plan.splits))

    subjects = np.unique(dataset.group_ids[plan.concatenate_tests()[0]], return_inverse=True)[1]
    differences = _test_pairs(results, subjects, alpha)
    notes = plan.notes
    if len(differences) * 0.5 ** int(subjects.max()) > alpha:
        notes += (f"{subjects.max() + 1} subjects are too few for any significant difference.",)
    return Comparison(
        tuple(rows),
        differences,
        results,
        alpha,
        protocol=plan.protocol,
        notes=notes,
        provenance=record_provenance(
            "compare_methods",
            [dataset.fingerprint],
            estimators=estimators,
            folds=plan.argument if gallery is None else None,
            gallery=None if gallery is None else plan.argument,
            repeats=repeats,
            seed=seed,
            alpha=alpha,
        ),
    )


def _check_estimators(estimators: Mapping[str, Any]) -> None:
    if not isinstance(estimators, Mapping) or len(estimators) < 2:
        raise ValueError("estimators must be a dict of two or more methods by name")
    for name, estimator in estimators.items():
        if not isinstance(name, str):
            raise ValueError(f"the keys of estimators must be strings, not {name!r}")
        check_estimator(estimator, f"estimators[{name!r}]")


def _build_row(
    name: str, result: AttributeResult | IdentityResult, costs: list[Cost], splits: list[Split]
) -> MethodRow:
    # Medians, because a method's first call includes its imports.
    return MethodRow(
        name,
        result.accuracy,
        result.interval,
        statistics.median(cost.fit_seconds for cost in costs),
        statistics.median(
            cost.predict_seconds / len(split.test)
            for cost, split in zip(costs, splits, strict=True)
        ),
        costs[0].model_bytes,
    )


def _test_pairs(
    results: dict[str, AttributeResult | IdentityResult], subjects: Array, alpha: float
) -> tuple[PairedDifference, ...]:
    test_counts = np.bincount(subjects)
    correct_counts = {
        name: np.bincount(subjects, result.correct).astype(np.int64)
        for name, result in results.items()
    }
    pairs = list(itertools.combinations(results, 2))
    differences = [correct_counts[first] - correct_counts[second] for first, second in pairs]
    p_values = np.array([compute_sign_flip_p_value(values) for values in differences])
    return tuple(
        PairedDifference(
            *pair,
            float(values.sum() / len(subjects)),
            compute_difference_interval(values, test_counts),
            p_value,
            adjusted,
            adjusted <= alpha,
        )
        for pair, values, p_value, adjusted in zip(
            pairs, differences, p_values.tolist(), adjust_p_values(p_values).tolist(), strict=True
        )
    )
