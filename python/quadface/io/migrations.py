"""Opening what earlier releases saved: format 1 model files, and pickles of version 0.1.0.

Every value here is a literal, so that retuning a default cannot change the meaning of an old file.
`import quadface` imports this module, so it imports nothing heavy.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

_RECORD = "quadface.io.migrations:Format1Record"

# The modules of 0.1.0 that pickles refer to. A name that is not listed is looked up in `quadface`.
_OLD_MODULES: dict[str, dict[str, str]] = {
    "estimators.base": {"Matches": "quadface.matching.ranking:Matches"},
    "estimators.classifier": {"LinearModel": _RECORD},
    "estimators.features": {"Layout": _RECORD},
    "estimators.gallery": {"Gallery": _RECORD},
    "estimators.neighbors": {"Neighbours": _RECORD},
    "estimators.quadtree": {"QuadtreeModel": _RECORD},
    "estimators.recognizer": {"Verification": "quadface.matching.ranking:Verification"},
    "estimators.subspace": {"SubspaceModel": _RECORD},
    "estimators.thresholds": {"Calibration": "quadface.matching.calibration:Calibration"},
    "files": {},
    "files.faces": {},
    "files.listing": {"Skipped": "quadface.io.layouts:Skipped"},
    "stages": {},
    "stages.alignment": {},
    "stages.distances": {},
    "stages.fusion": {},
    "stages.lbp": {},
    "stages.lighting": {},
    "stages.preprocessing": {"prepared": "quadface.imaging.preprocessing:attach_preprocessing"},
    "stages.regions": {},
    "stages.relevance": {},
    "stages.resampling": {},
}


class Format1Record(SimpleNamespace):
    """The fields of a private class of 0.1.0, from a file or a pickle."""


class OldModuleFinder:
    """An import hook that serves `_OLD_MODULES`, because pickle imports each class's module."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, relative_name = name.partition(".")
        if package != "quadface" or relative_name not in _OLD_MODULES:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        locations = _OLD_MODULES[module.__name__.removeprefix("quadface.")]

        def get_attribute(name: str) -> Any:
            if name not in locations and name not in sys.modules["quadface"].__all__:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            module_name, _, attribute = locations.get(name, f"quadface:{name}").partition(":")
            return getattr(importlib.import_module(module_name), attribute)

        vars(module)["__getattr__"] = get_attribute


def create_estimator(public_name: str) -> Any:
    """Return an uninitialized estimator. Pickles refer to this function, so it cannot move."""
    estimator_type = getattr(sys.modules["quadface"], public_name)
    return estimator_type.__new__(estimator_type)


def migrate_format_1(estimator_name: str, record: Any) -> dict[str, Any] | None:
    """Return the format 2 state of a format 1 record."""
    return None if record is None else _FORMAT_1_MIGRATIONS[estimator_name](record)


def _build_spec(name: str, parameters: dict[str, Any]) -> dict[str, Any]:
    return {"name": name, "version": 1, "parameters": parameters, "weights_sha256": None}


def _build_extractor_spec(channels: list[Any], grids: list[Any]) -> dict[str, Any]:
    return _build_spec(
        "multiscale-lbp",
        {
            "channels": _name_columns(channels, "band_pass radius smoothing"),
            "grids": _name_columns(grids, "channel_count cell_size stride tiles_per_side"),
            "face_units": 24,
            "unit_pixels": 4,
            "margin_units": 3,
            "quantization_scale": 120,
            "inner_sigma": 1.0,
            "outer_sigma": 2.0,
            "black_level": 1.5,
            "zero_shift_bias": 1.006,
        },
    )


def _name_columns(rows: list[Any], names: str) -> list[dict[str, Any]]:
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


def _migrate_preprocessing(record: Any) -> dict[str, Any]:
    return {
        "size": record.size,
        "alignment": record.alignment,
        "detector": _build_spec("cascade", {}) if record.alignment == "detect" else None,
        "frame": "paper",
    }


def _migrate_recognizer(record: Any) -> dict[str, Any]:
    matchers = _name_columns(
        [(1, 3, 1, 0.004, 2.0, 0.85), (2, 2, 0, 0.004, 1.5, 0.15)],
        "grid_index max_shift max_tile_shift ridge residual_weight weight",
    )
    calibration = record.calibration and {
        "false_accept_rate": record.calibration.false_accept_rate,
        "identify_threshold": record.calibration.identify_threshold,
        "verify_threshold": record.calibration.verify_threshold,
        "strangers": record.calibration.strangers,
    }
    return {
        "preprocessing": _migrate_preprocessing(record.preprocessing),
        "extractor": _build_extractor_spec(
            [(True, 2, 1), (True, 5, 3), (False, 2, 1), (False, 4, 3)],
            [(2, 4, 4, 1), (2, 2, 2, 3), (4, 6, 6, 1)],
        ),
        "matcher": _build_spec(
            "collaborative",
            {
                "matchers": matchers,
                "max_l1_shift": 5,
                "class_size_exponent": -0.75,
                "shortlist_size": 128,
                "shortlist_max_l1_shift": 2,
                "shortlist_class_fraction": 0.5,
            },
        ),
        "descriptors": list(record.chunks),
        "labels": record.labels,
        "calibration": calibration,
    }


def _migrate_classifier(record: Any) -> dict[str, Any]:
    return {
        "preprocessing": _migrate_preprocessing(record.preprocessing),
        "extractor": _build_extractor_spec(
            [(True, 2, 1), (False, 3, 3), (False, 2, 1), (False, 6, 5)],
            [(2, 4, 4, 1), (4, 4, 2, 1)],
        ),
        "reference": record.reference,
        "mean": record.mean,
        "coefficients": record.coefficients,
        "intercepts": record.intercepts,
        "classes": record.classes,
    }


def _migrate_layout(record: Any) -> dict[str, Any]:
    return {
        "preprocessing": _migrate_preprocessing(record.preprocessing),
        "lbp": record.lbp,
        "regions": record.regions,
        "weights": record.weights,
        "relevance": record.relevance,
    }


def _migrate_neighbors(record: Any) -> dict[str, Any]:
    return {
        "index": record.index,
        "classes": record.classes,
        "class_indices": record.codes,
        "n_neighbors": record.k,
    }


def _migrate_quadtree(record: Any) -> dict[str, Any]:
    return {
        "layout": _migrate_layout(record.layout),
        "neighbors": _migrate_neighbors(record.neighbours),
    }


def _migrate_subspace(record: Any) -> dict[str, Any]:
    return {
        "preprocessing": _migrate_preprocessing(record.preprocessing),
        "regions": record.regions,
        "means": list(record.means),
        "bases": list(record.bases),
        "gallery": list(record.gallery),
        "weights": record.weights,
        "classes": record.classes,
        "class_indices": record.codes,
        "metric": record.metric,
        "fusion": record.fusion,
        "candidates": record.candidates,
    }


_FORMAT_1_MIGRATIONS = {
    "ChiSquareKNN": _migrate_neighbors,
    "FaceClassifier": _migrate_classifier,
    "FaceRecognizer": _migrate_recognizer,
    "LBPFeatures": _migrate_layout,
    "QuadtreeLBPClassifier": _migrate_quadtree,
    "SubspaceClassifier": _migrate_subspace,
}
