"""The flat form in which the core and C++ exports receive a component's spec."""

from collections.abc import Iterator, Mapping
from typing import Any

from .specs import ComponentSpec


def flatten_spec(spec: ComponentSpec) -> dict[str, float]:
    """Return the version and the numeric parameters by dotted name, as in "grids.0.stride"."""
    return dict(_iterate_leaves("", {"version": spec.version, **spec.parameters}))


def _iterate_leaves(name: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, Mapping | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _iterate_leaves(f"{name}.{key}" if name else str(key), item)
    elif isinstance(value, int | float):
        yield name, float(value)
    else:
        raise ValueError(f"parameter {name!r} must be a number, not {value!r}")
