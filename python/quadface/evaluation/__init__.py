"""Measuring accuracy without letting a model learn from its test images."""

from .attribute import AttributeResult, cross_validate
from .comparison import Comparison, MethodRow, PairedDifference, compare_methods
from .gallery_identity import GalleryResult, evaluate_gallery
from .identity import IdentityResult, evaluate_identity
from .metrics import (
    OpenSet,
    accuracy_interval,
    cumulative_match,
    equal_error_rate,
    identification_rate,
    roc_curve,
)
from .provenance import Provenance
from .quadtree_study import QuadtreeRow, QuadtreeStudy, quadtree_study, transfer_study
from .repetition import Rerun, rerun_result
from .results import Result
from .strips_study import StripsRow, StripsStudy, strips_study

__all__ = [
    "AttributeResult",
    "Comparison",
    "GalleryResult",
    "IdentityResult",
    "MethodRow",
    "OpenSet",
    "PairedDifference",
    "Provenance",
    "QuadtreeRow",
    "QuadtreeStudy",
    "Rerun",
    "Result",
    "StripsRow",
    "StripsStudy",
    "accuracy_interval",
    "compare_methods",
    "cross_validate",
    "cumulative_match",
    "equal_error_rate",
    "evaluate_gallery",
    "evaluate_identity",
    "identification_rate",
    "quadtree_study",
    "rerun_result",
    "roc_curve",
    "strips_study",
    "transfer_study",
]
