"""Parameters of an experiment as JSON values, and back.

Encoding describes any value. Decoding constructs only the classes of `_CONSTRUCTIBLE_CLASSES`, and
takes no module name from its input, so a result file cannot run code of its author's choice.
"""

import dataclasses
import functools
import importlib
import inspect
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..regions.geometry import Regions
from ..support.specs import ComponentSpec

# No class here evaluates, imports or unpickles a parameter, apart from Pipeline's `memory`, and
# none sets the parameters of another, as a grid search would.
_CONSTRUCTIBLE_CLASSES = {
    f"{module.partition('.')[0]}.{name}": module
    for module, names in {
        "quadface": "LBP LBPFeatures ChiSquareKNN FaceClassifier FaceRecognizer "
        "QuadtreeLBPClassifier SubspaceClassifier",
        "sklearn.decomposition": "PCA",
        "sklearn.discriminant_analysis": "LinearDiscriminantAnalysis",
        "sklearn.dummy": "DummyClassifier",
        "sklearn.ensemble": "RandomForestClassifier",
        "sklearn.linear_model": "LogisticRegression RidgeClassifier",
        "sklearn.neighbors": "KNeighborsClassifier NearestCentroid",
        "sklearn.pipeline": "Pipeline",
        "sklearn.preprocessing": "Normalizer StandardScaler",
        "sklearn.svm": "LinearSVC SVC",
    }.items()
    for name in names.split()
}


def encode_parameter(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | range):
        return [encode_parameter(item) for item in value]
    if isinstance(value, tuple):
        return {"type": "tuple", "items": encode_parameter(list(value))}
    if isinstance(value, Mapping):
        return {"type": "dict", "items": encode_parameter([list(item) for item in value.items()])}
    if isinstance(value, Regions):
        return {"type": "regions", **value.to_dict()}
    if inspect.isclass(value) or inspect.isroutine(value):
        return {"type": "function", "name": _get_name(value), "source": _get_source(value)}
    if hasattr(value, "__array__"):
        return {"type": "array", "items": encode_parameter(np.asarray(value).tolist())}
    return {"type": "object", "name": _get_name(type(value))} | _describe_object(value)


def decode_parameter(value: Any) -> Any:
    match value:
        case list():
            return [decode_parameter(item) for item in value]
        case {"type": "float", "value": str(text)}:
            return float(text)
        case {"type": "tuple", "items": list(items)}:
            return tuple(decode_parameter(items))
        case {"type": "dict", "items": list(items)}:
            return dict(decode_parameter(items))
        case {"type": "array", "items": items}:
            return np.array(decode_parameter(items))
        case {"type": "regions", "shape": shape, "rectangles": rectangles}:
            return Regions(shape, rectangles)
        case {"type": "object", "name": str(name), "parameters": dict(parameters)} if (
            name in _CONSTRUCTIBLE_CLASSES and parameters.get("memory") is None
        ):
            module = importlib.import_module(_CONSTRUCTIBLE_CLASSES[name])
            arguments = {key: decode_parameter(item) for key, item in parameters.items()}
            return getattr(module, name.partition(".")[2])(**arguments)
        case dict():
            raise ValueError(f"a result file cannot construct {value.get('name')!r:.100}")
    return value


def _describe_object(value: Any) -> dict[str, Any]:
    if hasattr(value, "get_params"):
        parameters = value.get_params(deep=False)
    elif isinstance(getattr(value, "spec", None), ComponentSpec):
        return {"spec": value.spec.to_state()}
    elif dataclasses.is_dataclass(value):
        parameters = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, functools.partial):
        parameters = {"func": value.func, "args": value.args, "keywords": value.keywords}
    else:
        return {"repr": re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))}
    return {"parameters": {key: encode_parameter(item) for key, item in parameters.items()}}


def _get_name(definition: Any) -> str:
    """Only the top-level package is named, since classes move between its private modules."""
    package = str(getattr(definition, "__module__", "")).partition(".")[0]
    return f"{package}.{definition.__qualname__}"


def _get_source(definition: Any) -> str | None:
    """The source is a record for the reader. It is never executed."""
    try:
        return inspect.getsource(definition) if inspect.isfunction(definition) else None
    except OSError:
        return None
