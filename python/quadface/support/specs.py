"""The identity of a detector or an extractor, stored with the templates that it produced."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from .arguments import check_integer


@dataclass(frozen=True)
class ComponentSpec:
    """Everything that determines the output of a detector or an extractor.

    Templates are comparable only if their components have equal specs.

    Parameters
    ----------
    name : str
        The name of the component.
    version : int
        Increment it when the output changes for the same `parameters`.
    parameters : dict, optional
        JSON values by name. Tuples are stored as lists.
    weights_sha256 : str, optional
        The hash of the component's weights file.

    Examples
    --------
    >>> ComponentSpec("hog", 1, {"cell": (8, 8)}).parameters
    {'cell': [8, 8]}
    """

    name: str
    version: int = 1
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)
    weights_sha256: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ValueError(f"ComponentSpec.name must be a non-empty string, not {self.name!r}")
        object.__setattr__(self, "version", check_integer(self.version, "ComponentSpec.version"))
        try:
            parameters = json.loads(json.dumps(dict(self.parameters), allow_nan=False))
        except (TypeError, ValueError) as error:
            raise ValueError(f"ComponentSpec.parameters must be JSON values: {error}") from None
        object.__setattr__(self, "parameters", parameters)

    def to_state(self) -> dict[str, Any]:
        """Return the JSON object that files store.

        Returns
        -------
        dict
            The four fields by name.
        """
        return {
            "name": self.name,
            "version": self.version,
            "parameters": self.parameters,
            "weights_sha256": self.weights_sha256,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Return the spec that `to_state` described.

        Parameters
        ----------
        state : dict
            The result of `to_state`.

        Returns
        -------
        ComponentSpec
            An equal spec.
        """
        return cls(state["name"], state["version"], state["parameters"], state["weights_sha256"])


class UnsupportedSpecError(ValueError):
    """A file names a built-in component that this release does not implement."""

    def __init__(self, spec: ComponentSpec) -> None:
        super().__init__(spec)
        self.spec = spec

    def __str__(self) -> str:
        return (
            f"this quadface does not implement the stored {self.spec.name!r} component (version "
            f"{self.spec.version}) with its parameters: upgrade quadface, or enroll again"
        )


def get_spec(component: object, parameter_name: str) -> ComponentSpec:
    spec = getattr(component, "spec", None)
    if not isinstance(spec, ComponentSpec):
        raise ValueError(
            f"{parameter_name} must have a `spec` attribute of type ComponentSpec, but "
            f"{type(component).__name__}.spec is {spec!r}"
        )
    return spec


def check_spec(component: object, expected: ComponentSpec, parameter_name: str) -> None:
    """Raise unless `component` is the one that produced the stored templates."""
    if (spec := get_spec(component, parameter_name)) != expected:
        raise ValueError(
            f"the stored templates were produced by {expected}, but {parameter_name} has {spec}: "
            f"pass the original {parameter_name}, or enroll the images again"
        )
