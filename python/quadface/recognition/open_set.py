"""Thresholds that reject strangers, and that follow the gallery as it changes.

Enrolled people are held out in turn and scored against the others as impostors. A Gumbel
distribution fitted to their best scores gives the thresholds. Images of strangers can only raise
them, by a margin that is kept when the gallery changes, so strangers from another camera are safe.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..matching.calibration import (
    Calibration,
    GumbelDistribution,
    TooFewPeopleError,
    estimate_tail_threshold,
    select_empirical_threshold,
)
from ..matching.collaborative import CollaborativeConfig, CollaborativeMatcher
from ..matching.cosine_matcher import CosineMatcher
from ..support.arguments import Array, check_finite_float, check_integer
from ..support.jobs import raise_if_cancelled
from ..support.model_checks import check_model_field
from .templates import TemplateSet

type Matcher = CollaborativeMatcher | CosineMatcher

MIN_LEAVE_ONE_OUT_PEOPLE = 5
REJECT_ALL_THRESHOLD = 1e30

_MAX_HELD_OUT_TEMPLATES, _MIN_HELD_OUT_TEMPLATES = 96, 32
_FOLD_COUNT = 5
_MAX_SUMMED_CLASSES = 64
# Thresholds are estimated again once this many templates per enrolled person have changed.
_MAX_CHANGE_FRACTION = 0.05
# One person enrolled under two labels gives an outlier, which is clipped to this many deviations.
_MAX_OUTLIER_DEVIATIONS = 6
_MAX_VERIFY_EXCEEDANCES = 1.0
# Fewer strangers do not widen their margin further: the leave-one-out estimate covers that case.
_MIN_TAIL_SUBJECTS = 10
_MIN_DEVIATION_SUBJECTS = 3

# Collaborative scores have nearly the same spread on every data set, so they have a prior: the
# best score's deviation, its weight in people, and its mean above 1 / class_count.
_PRIOR_DEVIATION, _PRIOR_WEIGHT = 0.03, 8
_PRIOR_MEAN_BY_CLASS_COUNT = {2: 0.023, 3: 0.034, 4: 0.041}
# A descriptor cannot be shifted by less than a cell, so it matches impostors less than its image.
_MISSING_SHIFTS_OFFSET = 0.015
# Cosine scores are bounded above, so their tail is shorter than a Gumbel distribution's.
_COSINE_TAIL_FACTOR = 0.77


class StrangerScores(NamedTuple):
    scores: Array  # (images, top), best first
    subject_count: int


@dataclass(frozen=True)
class LeaveOneOutEstimator:
    """Estimates the distribution of a stranger's best score from the templates alone."""

    templates: TemplateSet
    build_matcher: Callable[[Sequence[Array], Array], Matcher]
    config: CollaborativeConfig | None  # None is cosine similarity
    thread_count: int = 1

    @property
    def class_count(self) -> int:
        return len(self.templates.classes)

    @property
    def has_fixed_mean(self) -> bool:
        """Whether the mean of a probe's scores is 1 / class_count, as in version 2."""
        return self.config is not None and self.config.elastic is not None

    def get_min_class_count(self, stranger_deviation: float) -> int:
        """Return the least `class_count` for `estimate_distribution`."""
        if self.has_fixed_mean:
            return 2
        return 3 if self.config or stranger_deviation else MIN_LEAVE_ONE_OUT_PEOPLE

    def estimate_distribution(
        self, stranger_deviation: float, max_probe_count: int = _MAX_HELD_OUT_TEMPLATES
    ) -> GumbelDistribution:
        """`stranger_deviation`, unless it is 0, is the prior for the deviation of cosine scores."""
        if self.has_fixed_mean and self.class_count < MIN_LEAVE_ONE_OUT_PEOPLE:
            mean = 1 / self.class_count + _PRIOR_MEAN_BY_CLASS_COUNT[self.class_count]
            return GumbelDistribution(mean, _PRIOR_DEVIATION)
        prior_deviation = _PRIOR_DEVIATION if self.config else stranger_deviation
        rows_by_person = self.templates.sample_rows(max_probe_count)
        scores, person_count = self._compute_best_scores(rows_by_person), len(rows_by_person)
        max_excess = _MAX_OUTLIER_DEVIATIONS * (prior_deviation or scores.std())
        scores = scores.clip(None, np.median(scores) + max_excess)
        variance = scores.var() * person_count / (person_count - 1)
        # Each factor allows for the sampling error of the mean and the variance.
        if prior_deviation:
            weights = [person_count - 1, _PRIOR_WEIGHT]
            variance = np.average([variance, prior_deviation**2], weights=weights)
            variance *= 1 + 2 / person_count
        else:
            variance *= 1 + 5 / (person_count - 2)
        mean, deviation = float(scores.mean()), math.sqrt(variance)
        if self.config is None:
            return GumbelDistribution(mean, _COSINE_TAIL_FACTOR * deviation)
        return GumbelDistribution(mean + _MISSING_SHIFTS_OFFSET, deviation)

    def _compute_best_scores(self, rows_by_person: list[Array]) -> Array:
        class_indices, scores = self.templates.class_indices, []
        fold_size = max(1, self.class_count // _FOLD_COUNT)
        for start in range(0, len(rows_by_person), fold_size):
            raise_if_cancelled()
            rows = np.concatenate(rows_by_person[start : start + fold_size])
            is_retained = ~np.isin(class_indices, class_indices[rows])
            classes, indices = np.unique(class_indices[is_retained], return_inverse=True)
            matcher = self.build_matcher(self.templates.select_views(is_retained), indices)
            descriptors = self.templates.get_descriptors(rows)
            top = min(len(classes), _MAX_SUMMED_CLASSES)
            ranked = matcher.identify_descriptors(descriptors, top, self.thread_count)[1]
            # Collaborative scores divide a total of at most 1 among the classes, and a fold has
            # fewer classes than the gallery.
            total = ranked.sum(axis=1).clip(0, 1) if self.config else 0
            scores.append(ranked[:, 0] - total * (1 / len(classes) - 1 / self.class_count))
        return np.concatenate(scores)


@dataclass(frozen=True)
class CalibrationState:
    """A calibration, and what is needed to update it without the strangers' images."""

    calibration: Calibration
    # How far the strangers raised each threshold above the leave-one-out estimate.
    identify_margin: float = 0.0
    verify_margin: float = 0.0
    # The deviation of the strangers' best scores, or 0 if it is unknown.
    stranger_deviation: float = 0.0
    # The number of templates enrolled or removed since the thresholds were estimated.
    changed_template_count: int = 0

    @classmethod
    def create(
        cls, estimator: LeaveOneOutEstimator, rate: float, strangers: StrangerScores | None
    ) -> Self:
        class_count = estimator.class_count
        if strangers is None:
            _check_class_count(class_count, MIN_LEAVE_ONE_OUT_PEOPLE, "from the gallery alone")
            distribution = estimator.estimate_distribution(0)
            thresholds = _compute_thresholds(distribution, rate, class_count)
            return cls(Calibration(rate, *thresholds, 0))
        scores, subject_count = strangers.scores, max(strangers.subject_count, _MIN_TAIL_SUBJECTS)
        # Frames of one stranger do not show how much people differ.
        is_varied = strangers.subject_count >= _MIN_DEVIATION_SUBJECTS
        deviation = float(scores[:, 0].std(ddof=1)) if is_varied else 0.0
        _check_class_count(
            class_count, estimator.get_min_class_count(deviation), "with these strangers"
        )
        # Holding out no more templates than there are strangers bounds the relative cost.
        probe_count = min(max(len(scores), _MIN_HELD_OUT_TEMPLATES), _MAX_HELD_OUT_TEMPLATES)
        distribution = estimator.estimate_distribution(deviation, probe_count)
        min_identify, min_verify = _compute_thresholds(distribution, rate, class_count)
        if class_count >= MIN_LEAVE_ONE_OUT_PEOPLE:
            # The leave-one-out thresholds already allow for sampling error.
            per_probe = select_empirical_threshold(scores[:, 0], rate)
            per_pair = select_empirical_threshold(scores, rate)
        else:
            per_probe = estimate_tail_threshold(scores[:, 0], rate, subject_count)
            per_pair = estimate_tail_threshold(scores, rate, subject_count * class_count)
        identify = max(min_identify, per_probe)
        verify = min(identify, max(min_verify, per_pair))
        return cls(
            Calibration(rate, identify, verify, len(scores)),
            identify - min_identify,
            verify - min_verify,
            deviation,
        )

    def record_change(self, template_count: int) -> Self:
        return replace(self, changed_template_count=self.changed_template_count + template_count)

    def update_thresholds(self, estimator: LeaveOneOutEstimator) -> Self:
        """Return the state for the estimator's gallery."""
        class_count = estimator.class_count
        if self.changed_template_count <= _MAX_CHANGE_FRACTION * class_count:
            return self
        identify = verify = REJECT_ALL_THRESHOLD
        if class_count >= estimator.get_min_class_count(self.stranger_deviation):
            distribution = estimator.estimate_distribution(self.stranger_deviation)
            rate = self.calibration.false_accept_rate
            identify, verify = _compute_thresholds(distribution, rate, class_count)
            identify += self.identify_margin
            verify = min(identify, verify + self.verify_margin)
        calibration = replace(
            self.calibration, identify_threshold=identify, verify_threshold=verify
        )
        return replace(self, calibration=calibration, changed_template_count=0)

    def to_state(self) -> dict[str, Any]:
        state = asdict(self)
        calibration: dict[str, Any] = state.pop("calibration")
        return calibration | state

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        calibration = Calibration(*(state[field.name] for field in fields(Calibration)))
        # Format 1 has only the keys of Calibration.
        values = [
            check_finite_float(state.get(name, 0.0), name)
            for name in ("identify_margin", "verify_margin", "stranger_deviation")
        ]
        check_model_field(min(values) >= 0, "calibration")
        name = "changed_template_count"
        identify_margin, verify_margin, stranger_deviation = values
        changed_count = check_integer(state.get(name, 0), name, 0)
        return cls(calibration, identify_margin, verify_margin, stranger_deviation, changed_count)


def _check_class_count(class_count: int, min_count: int, source: str) -> None:
    if class_count < min_count:
        alternative = (
            ", or pass images of several strangers"
            if class_count > 1 and min_count == MIN_LEAVE_ONE_OUT_PEOPLE
            else ""
        )
        raise TooFewPeopleError(
            f"calibration {source} needs at least {min_count} enrolled people, not {class_count}, "
            f"to tell a similar face from a similar camera: enroll more people{alternative}"
        )


def _compute_thresholds(
    distribution: GumbelDistribution, rate: float, class_count: int
) -> tuple[float, float]:
    """Return the thresholds for `rate` per probe and for `rate` per claim."""
    per_probe = -math.log1p(-rate)
    per_claim = max(per_probe, min(rate * class_count, _MAX_VERIFY_EXCEEDANCES))
    return distribution.compute_threshold(per_probe), distribution.compute_threshold(per_claim)
