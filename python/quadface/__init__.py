"""Fast, explainable face analysis on a CPU."""

import sys

from ._version import __version__ as __version__
from .io.migrations import OldModuleFinder

# Names load on first use, so that only the estimators import scikit-learn.
lazy from . import compat, datasets, evaluation, plot, report
lazy from ._core import instruction_set, instruction_sets
lazy from .descriptors.integral_histogram import IntegralHistogram
lazy from .descriptors.lbp import LBP
lazy from .descriptors.multiscale_lbp import MultiScaleLbpExtractor
lazy from .descriptors.protocol import DescriptorExtractor
lazy from .descriptors.sface import SFaceExtractor
lazy from .detection.cascade import CascadeDetector
lazy from .detection.protocol import Detection, Detector
lazy from .detection.yunet import YuNetDetector
lazy from .estimators.chi_square_knn import ChiSquareKNN
lazy from .estimators.cpp_export import export_cpp
lazy from .estimators.face_classifier import FaceClassifier
lazy from .estimators.face_recognizer import FaceRecognizer
lazy from .estimators.lbp_features import LBPFeatures
lazy from .estimators.persistence import edit, load, save
lazy from .estimators.quadtree_classifier import QuadtreeLBPClassifier
lazy from .estimators.subspace_classifier import SubspaceClassifier
lazy from .imaging.alignment import align
lazy from .imaging.lighting import equalize, tan_triggs
lazy from .imaging.preprocessing import Preprocessing
lazy from .imaging.resampling import resize
lazy from .inference.weights import WeightsError, download_weights
lazy from .io.faces import Faces, SkippedFilesWarning, load_faces
lazy from .io.gallery_schema import Template
lazy from .io.video import TruncatedVideoError
lazy from .matching.calibration import Calibration, TooFewPeopleError
lazy from .matching.chi_square import ChiSquareIndex, chi_square
lazy from .matching.fusion import borda, fuse
lazy from .matching.ranking import Matches, Verification
lazy from .recognition.annotated_video import AnnotatedVideoWriter
lazy from .recognition.attendance import Attendance, AttendanceRow
lazy from .recognition.enrollment import EnrollmentReport
lazy from .recognition.faces import (
    DetectedFace,
    FaceClusters,
    FaceVerification,
    ImageFaces,
    cluster_faces,
    detect_faces,
    verify_faces,
)
lazy from .recognition.gallery import Gallery
lazy from .recognition.mislabeled import MislabeledTemplate
lazy from .recognition.tracking import TrackedFrame
lazy from .regions.geometry import Regions
lazy from .regions.relevance import relevance_map, t_map
lazy from .support.specs import ComponentSpec

sys.meta_path.append(OldModuleFinder())

__all__ = [
    "LBP",
    "AnnotatedVideoWriter",
    "Attendance",
    "AttendanceRow",
    "Calibration",
    "CascadeDetector",
    "ChiSquareIndex",
    "ChiSquareKNN",
    "ComponentSpec",
    "DescriptorExtractor",
    "DetectedFace",
    "Detection",
    "Detector",
    "EnrollmentReport",
    "FaceClassifier",
    "FaceClusters",
    "FaceRecognizer",
    "FaceVerification",
    "Faces",
    "Gallery",
    "ImageFaces",
    "IntegralHistogram",
    "LBPFeatures",
    "Matches",
    "MislabeledTemplate",
    "MultiScaleLbpExtractor",
    "Preprocessing",
    "QuadtreeLBPClassifier",
    "Regions",
    "SFaceExtractor",
    "SkippedFilesWarning",
    "SubspaceClassifier",
    "Template",
    "TooFewPeopleError",
    "TrackedFrame",
    "TruncatedVideoError",
    "Verification",
    "WeightsError",
    "YuNetDetector",
    "align",
    "borda",
    "chi_square",
    "cluster_faces",
    "compat",
    "datasets",
    "detect_faces",
    "download_weights",
    "edit",
    "equalize",
    "evaluation",
    "export_cpp",
    "fuse",
    "instruction_set",
    "instruction_sets",
    "load",
    "load_faces",
    "plot",
    "relevance_map",
    "report",
    "resize",
    "save",
    "t_map",
    "tan_triggs",
    "verify_faces",
]
