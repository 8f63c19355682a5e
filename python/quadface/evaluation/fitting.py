"""Fitting and querying any scikit-learn estimator, and measuring what that costs."""

import inspect
import pickle
import reprlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ..matching.ranking import Matches
from ..support.arguments import Array
from ..support.jobs import Progress, iterate_batches, run_jobs

# Per probe and class, across the temporaries of a full ranking.
_RANKING_BYTES = 128


class Cost(NamedTuple):
    fit_seconds: float
    predict_seconds: float
    model_bytes: int | None


def run_estimator_jobs[Output](
    function: Callable[..., Output],
    jobs: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    progress: Progress,
) -> list[Output]:
    """Call `run_jobs` under the caller's scikit-learn configuration, which is thread-local."""
    config = sklearn.get_config()
    return run_jobs(_call_with_config, [(config, function, *job) for job in jobs], n_jobs, progress)


def _call_with_config(config: dict[str, Any], function: Callable[..., Any], *arguments: Any) -> Any:
    with sklearn.config_context(**config):
        return function(*arguments)


def fit_and_measure[Output](
    fit: Callable[[], Any], predict: Callable[[Any], Output], measures_size: bool
) -> tuple[Output, Cost]:
    start_time = time.perf_counter()
    model = fit()
    fit_time = time.perf_counter()
    output = predict(model)
    durations = fit_time - start_time, time.perf_counter() - fit_time
    return output, Cost(*durations, _measure_pickle_size(model) if measures_size else None)


def _measure_pickle_size(model: Any) -> int | None:
    try:
        return len(pickle.dumps(model))
    except pickle.PicklingError, TypeError:
        return None  # Such as a model that holds a lambda or a native handle.


def fit_with_groups(estimator: Any, pixels: Array, labels: Array, group_ids: Array) -> Any:
    """Fit a clone, and pass `group_ids` to each nested estimator or splitter that takes groups."""
    model = clone(estimator)
    if has_fit_parameter(model, "groups"):
        return model.fit(pixels, labels, groups=group_ids)
    with sklearn.config_context(enable_metadata_routing=True):
        if any([*_request_groups(model)]) and _accepts_keywords(model.fit):
            return model.fit(pixels, labels, groups=group_ids)
    return model.fit(pixels, labels)


def _request_groups(value: Any) -> Iterator[bool]:
    """Yield True for each consumer of groups in `value`, after making it request them."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _request_groups(item)
    elif hasattr(value, "get_n_splits"):
        yield bool(get_routing_for_object(value).consumes("split", ["groups"]))
    elif hasattr(value, "get_params") and not inspect.isclass(value):
        if has_fit_parameter(value, "groups") and hasattr(value, "set_fit_request"):
            value.set_fit_request(groups=True)
            yield True
        yield from _request_groups(value.get_params(deep=False))


def _accepts_keywords(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def check_estimator(estimator: Any, name: str = "estimator") -> None:
    if not hasattr(estimator, "fit") or inspect.isclass(estimator):
        raise ValueError(f"{name} must be an estimator instance, not {reprlib.repr(estimator)}")


def check_can_rank(estimator: Any) -> None:
    check_estimator(estimator)
    inner = estimator
    while isinstance(inner, Pipeline) or hasattr(inner, "refit"):
        inner = inner[-1] if isinstance(inner, Pipeline) else inner.estimator
    if not any(hasattr(inner, name) for name in ("rank", "decision_function", "predict_proba")):
        raise ValueError(
            f"{type(inner).__name__} cannot rank subjects: it needs a rank, decision_function or "
            "predict_proba method"
        )


def iterate_rankings(
    model: Any, pixels: Array, rows: Array, class_count: int, top: int
) -> Iterator[tuple[Array, Matches]]:
    """Yield batches of `rows` with their rankings, so that memory is linear in the probes."""
    for batch in iterate_batches(len(rows), _RANKING_BYTES * class_count + pixels[0].nbytes):
        yield rows[batch], _rank_classes(model, pixels[rows[batch]], top)


def _rank_classes(model: Any, inputs: Any, top: int) -> Matches:
    if hasattr(model, "rank"):
        matches: Matches = model.rank(inputs, top)
        return matches
    if hasattr(model, "best_estimator_"):
        return _rank_classes(model.best_estimator_, inputs, top)
    if isinstance(model, Pipeline):
        features = model[:-1].transform(inputs) if len(model) > 1 else inputs
        return _rank_classes(model[-1], features, top)
    method = getattr(model, "decision_function", None) or model.predict_proba
    scores = np.asarray(method(inputs))
    if scores.ndim == 1:
        scores = np.stack([-scores, scores], axis=1)
    if scores.shape[1] != len(model.classes_):
        raise ValueError(
            f"{type(model).__name__}.{method.__name__} returned {scores.shape[1]} columns; "
            f"expected one for each of the {len(model.classes_)} classes"
        )
    order = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    return Matches(np.asarray(model.classes_)[order], np.take_along_axis(scores, order, axis=1))
