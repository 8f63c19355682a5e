"""Closed-set identification from a gallery, and the open-set test against impostors."""

import operator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from ..matching.calibration import get_min_impostor_count
from ..support.arguments import Array, check_integer
from ..support.jobs import Progress
from ..support.text import Table
from .datasets import Dataset
from .fitting import Cost, check_can_rank, fit_and_measure, iterate_rankings, run_estimator_jobs
from .metrics import (
    OpenSet,
    accuracy_interval,
    cumulative_match,
    equal_error_rate,
    identification_rate,
    roc_curve,
)
from .provenance import record_provenance
from .results import Result, Summary, summarize_accuracy
from .splits import Split, SplitPlan, plan_galleries

DEFAULT_RANK_COUNT = 20
# With more enrolled subjects, the ROC uses a sample of each impostor's claims.
_MAX_CLAIMS_PER_PROBE = 128
_SUMMARY_RANKS = (1, 2, 5, 10, 20)


@dataclass(frozen=True, eq=False)
class IdentityResult(Result):
    """The result of `evaluate_identity`, pooled over the gallery draws.

    Parameters
    ----------
    accuracy : float
        The fraction of probes that are identified at rank 1.
    interval : (float, float)
        Its 95% confidence interval, allowing for errors that cluster within a subject.
    baseline : float
        The accuracy of always predicting the subject with the most probes.
    cmc : array of shape (ranks,)
        The cumulative match curve.
    probes : array of shape (tests,)
        The indices of the tested images, ascending; an image appears once per draw that tests it.
    predictions : array of shape (tests,)
        The label at rank 1 for each of `probes`.
    open_set : OpenSet or None
        None with under four subjects, or if it was not requested.
    draws : array of shape (tests,)
        The gallery draw in which each of `probes` was tested.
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
    cmc: Array
    probes: Array = field(repr=False)
    predictions: Array = field(repr=False)
    open_set: OpenSet | None
    draws: Array = field(repr=False)
    correct: Array = field(repr=False)

    @property
    def draw_accuracies(self) -> Array:
        """Return the accuracy of each gallery draw."""
        return np.bincount(self.draws, self.correct) / np.bincount(self.draws)

    def _summarize(self) -> Summary:
        headline, data = summarize_accuracy(self)
        details: Table = [
            {"rank": rank, "accuracy": value} for rank, value in enumerate(self.cmc.tolist(), 1)
        ]
        data |= {"cmc": self.cmc.tolist(), "probes": len(self.probes)}
        facts = ["The baseline always predicts the person with the most probes."]
        if len(accuracies := self.draw_accuracies) > 1:
            facts.append(
                f"The standard deviation over {len(accuracies)} draws is "
                f"{100 * accuracies.std(ddof=1):.1f} points."
            )
        if (open_set := self.open_set) is not None:
            data |= {
                name: getattr(open_set, name)
                for name in ("equal_error_rate", "false_accept_rate", "identification_rate")
            }
            facts.append(
                "With half of the people as strangers: equal error rate "
                f"{open_set.equal_error_rate:.1%}; {open_set.identification_rate:.1%} identified "
                f"at a false-accept rate of {open_set.false_accept_rate:.1%}."
            )
        data |= {
            "draw_accuracies": accuracies.tolist(),
            "probe_indices": self.probes.tolist(),
            "draws": self.draws.tolist(),
            "predictions": self.predictions.tolist(),
        }
        table = [row for row in details if row["rank"] in _SUMMARY_RANKS]
        return Summary("Identification", headline, [table], details, data, facts)


class _OpenSetScores(NamedTuple):
    genuine_claims: Array
    impostor_claims: Array
    enrolled_best: Array
    enrolled_correct: Array
    impostor_best: Array


def evaluate_identity(
    estimator: Any,
    images: ArrayLike,
    labels: Any,
    *,
    gallery: int | ArrayLike = 2,
    repeats: int = 1,
    seed: int | None = None,
    ranks: int = DEFAULT_RANK_COUNT,
    false_accept_rate: float | None = 0.01,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> IdentityResult:
    """Enroll some images of each subject and identify the others.

    Parameters
    ----------
    estimator : scikit-learn classifier of images
        It, or the last step of its pipeline, needs `rank`, `decision_function` or
        `predict_proba`.
    images : array of shape (n, height, width)
        Face crops.
    labels : sequence of length n
        Each image's subject.
    gallery : int, bool array of shape (n,), or a pair of (gallery, probe) indices
        How many images of each subject are enrolled, or which ones. With a number, one image of
        each subject is kept as a probe unless it is their only one.
    repeats : int
        The number of random gallery draws. With one draw and no `seed`, each subject's first
        images are enrolled.
    seed : int, optional
        The seed of the random draws; 0 by default.
    ranks : int
        The length of the cumulative match curve.
    false_accept_rate : float or None
        For the open-set test, in which each half of the subjects is enrolled in turn and the other
        half are impostors. It is raised if there are too few probes for it. None skips the test.
    n_jobs : int, optional
        The number of galleries that are fitted at once; -1 is all cores.
    progress : callable, optional
        Called with (done, total).

    Returns
    -------
    IdentityResult
        The accuracy, the match curve and each probe's prediction.

    Raises
    ------
    ValueError
        If `estimator` cannot rank, or `gallery` omits a subject or leaves no probe.

    Examples
    --------
    >>> import quadface as qf
    >>> faces = qf.datasets.make_faces(6, 4, size=(48, 48))
    >>> result = evaluate_identity(qf.FaceRecognizer(), faces.images, faces.subjects, repeats=3)
    >>> result.draw_accuracies.tolist()
    [1.0, 1.0, 1.0]
    """
    check_can_rank(estimator)
    ranks = check_integer(ranks, "ranks")
    if false_accept_rate is not None:
        get_min_impostor_count(false_accept_rate)
    dataset = Dataset.from_identities(images, labels)
    plan = plan_galleries(dataset, gallery, repeats, seed)
    jobs: list[tuple[Any, ...]] = [
        (rank_probes, estimator, dataset, split, ranks) for split in plan.splits
    ]
    probe_count = min(len(split.test) for split in plan.splits)
    if false_accept_rate is not None and len(dataset.classes) >= 4 and probe_count > 2:
        jobs += [
            (_score_open_set, estimator, dataset, split, half)
            for split in plan.splits
            for half in (0, 1)
        ]
    outputs = run_estimator_jobs(operator.call, jobs, n_jobs, progress)
    closed_set, halves = outputs[: len(plan.splits)], outputs[len(plan.splits) :]
    open_set = None
    if halves and false_accept_rate is not None:
        open_set = _build_open_set(_concatenate_scores(halves), false_accept_rate, probe_count)
    return build_identity_result(
        dataset,
        plan,
        [ranked for ranked, _ in closed_set],
        open_set,
        estimator=estimator,
        repeats=repeats,
        seed=seed,
        ranks=ranks,
        false_accept_rate=false_accept_rate,
    )


def rank_probes(
    estimator: Any, dataset: Dataset, split: Split, top: int, measures_size: bool = False
) -> tuple[Array, Cost]:
    """Return the class ids of each probe's best candidates, of shape (probes, top)."""

    def rank(model: Any) -> Array:
        rankings = iterate_rankings(model, dataset.pixels, split.test, len(dataset.classes), top)
        # A copy, since a view would keep the batch's full ranking in memory.
        return np.concatenate([np.array(matches.labels, np.int64) for _, matches in rankings])

    rows = split.get_training_rows(len(dataset.pixels))
    return fit_and_measure(lambda: _fit_gallery(estimator, dataset, rows), rank, measures_size)


def build_identity_result(
    dataset: Dataset,
    plan: SplitPlan,
    outputs: list[Array],
    open_set: OpenSet | None,
    **parameters: Any,
) -> IdentityResult:
    probes, draws, order = plan.concatenate_tests()
    ranked, expected = np.concatenate(outputs)[order], dataset.class_ids[probes]
    correct = ranked[:, 0] == expected
    return IdentityResult(
        float(correct.mean()),
        accuracy_interval(correct, expected),
        float(np.bincount(expected).max() / len(expected)),
        cumulative_match(ranked, expected),
        probes,
        dataset.decode_class_ids(ranked[:, 0]),
        open_set,
        draws,
        correct,
        protocol=plan.protocol,
        notes=plan.notes,
        provenance=record_provenance(
            "evaluate_identity", [dataset.fingerprint], gallery=plan.argument, **parameters
        ),
    )


def _fit_gallery(estimator: Any, dataset: Dataset, rows: Array) -> Any:
    return clone(estimator).fit(dataset.pixels[rows], dataset.class_ids[rows])


def _score_open_set(estimator: Any, dataset: Dataset, split: Split, half: int) -> _OpenSetScores:
    is_enrolled = dataset.class_ids % 2 == half
    gallery = split.get_training_rows(len(dataset.pixels))
    model, class_count = (
        _fit_gallery(estimator, dataset, gallery[is_enrolled[gallery]]),
        len(dataset.classes),
    )
    batches = []
    for rows, matches in iterate_rankings(
        model, dataset.pixels, split.test, class_count, class_count
    ):
        enrolled = is_enrolled[rows]
        is_genuine = matches.labels[enrolled] == dataset.class_ids[rows[enrolled], None]
        scores, impostor_scores = matches.scores[enrolled], matches.scores[~enrolled]
        # Every stride-th rank, from an offset that varies by probe, samples all ranks equally.
        stride = -(-scores.shape[1] // _MAX_CLAIMS_PER_PROBE)
        offsets = dataset.content_ids[rows[~enrolled], None] % stride
        batches.append(
            _OpenSetScores(
                scores[is_genuine],
                impostor_scores[np.arange(scores.shape[1]) % stride == offsets],
                scores[:, 0].copy(),
                is_genuine[:, 0].copy(),
                impostor_scores[:, 0].copy(),
            )
        )
    return _concatenate_scores(batches)


def _concatenate_scores(parts: list[_OpenSetScores]) -> _OpenSetScores:
    return _OpenSetScores(*map(np.concatenate, zip(*parts, strict=True)))


def _build_open_set(scores: _OpenSetScores, rate: float, probe_count: int) -> OpenSet:
    if probe_count < get_min_impostor_count(rate):
        rate = 1 / probe_count
    return OpenSet(
        roc_curve(scores.genuine_claims, scores.impostor_claims),
        equal_error_rate(scores.genuine_claims, scores.impostor_claims),
        rate,
        identification_rate(
            scores.enrolled_best, scores.enrolled_correct, scores.impostor_best, rate
        ),
    )
