"""Values as JSON plus named arrays, and back. Decoding builds only the types listed here."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..descriptors.lbp import LBP
from ..matching.chi_square import ChiSquareIndex
from ..regions.geometry import Regions
from ..support.arguments import Array
from ..support.specs import ComponentSpec

_MAX_PADDED_CHARACTERS = 2**26

# Builds a value of a type that the format's caller defines, from its name and its decoded fields.
type Resolver = Callable[[str, dict[str, Any]], Any]


@dataclass
class Encoder:
    """Collects the arrays of the values that it encodes.

    With `embed_objects`, which is for pickles, other objects stay in the tree as they are.
    """

    embed_objects: bool = False
    arrays: dict[str, Array] = field(default_factory=dict)

    def encode_value(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufUS":
            value = value.item()
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) is float and math.isfinite(value):
            return value
        if type(value) is list:
            return [self.encode_value(item) for item in value]
        if type(value) is dict and all(type(key) is str for key in value):
            fields = {key: self.encode_value(item) for key, item in value.items()}
            return {"type": "record", "fields": fields}
        if type(value) is tuple:
            return self._encode_tagged("tuple", items=list(value))
        if type(value) is bytes:
            return self._encode_tagged("bytes", hex=value.hex())
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            name = str(len(self.arrays))
            # safetensors writes the bytes in memory order, whatever the strides are.
            self.arrays[name] = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
            return self._encode_tagged("array", name=name)
        if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "Mm":
            return self._encode_tagged("times", dtype=value.dtype.str, ticks=value.astype(np.int64))
        if isinstance(value, np.ndarray) and value.ndim == 1:
            is_text = value.dtype.kind in "UST" and len(value) > 0
            return self._encode_tagged("strings" if is_text else "objects", items=value.tolist())
        return self._encode_object(value)

    def _encode_object(self, value: Any) -> Any:
        if type(value) is LBP:
            return self._encode_tagged(
                "LBP",
                points=value.points,
                radius=value.radius,
                sampling=value.sampling,
                mapping=value.mapping,
            )
        if type(value) is Regions:
            return self._encode_tagged("Regions", shape=value.shape, rectangles=value.rectangles)
        if type(value) is ChiSquareIndex:
            return self._encode_tagged(
                "ChiSquareIndex", weights=value.weights, histograms=value.histograms()
            )
        if self.embed_objects:
            return {"type": "embedded", "value": value}
        if isinstance(spec := getattr(value, "spec", None), ComponentSpec):
            return self._encode_tagged("component", spec=spec.to_state())
        raise ValueError(
            f"a model file cannot hold {value!r} ({type(value).__name__}): labels and parameters "
            "must be text, numbers, arrays or tuples of those"
        )

    def _encode_tagged(self, type_name: str, **fields: Any) -> dict[str, Any]:
        return {"type": type_name} | {key: self.encode_value(item) for key, item in fields.items()}


def decode_value(tree: Any, arrays: dict[str, Array], resolve: Resolver) -> Any:
    """Invert `Encoder.encode_value`. Each array is removed from `arrays` when it is used."""
    if isinstance(tree, list):
        return [decode_value(item, arrays, resolve) for item in tree]
    if not isinstance(tree, dict):
        return tree
    type_name = tree["type"]
    if type_name == "embedded":
        return resolve(type_name, tree)
    if type_name == "record":
        return {key: decode_value(item, arrays, resolve) for key, item in tree["fields"].items()}
    fields = {
        key: decode_value(item, arrays, resolve) for key, item in tree.items() if key != "type"
    }
    match type_name:
        case "tuple":
            return tuple(fields["items"])
        case "bytes":
            return bytes.fromhex(fields["hex"])
        case "array":
            # One use per array, so that a small file cannot expand into a huge model.
            return arrays.pop(fields["name"])
        case "times":
            return fields["ticks"].view(fields["dtype"])
        case "objects":
            return np.fromiter(fields["items"], object, len(fields["items"]))
        case "strings":
            return _build_text_array(fields["items"])
        case "LBP":
            return LBP(**fields)
        case "Regions":
            return Regions(**fields)
        case "ChiSquareIndex":
            index = ChiSquareIndex(fields["weights"])
            index.add(fields["histograms"])
            return index
    return resolve(type_name, fields)


def _build_text_array(items: list[Any]) -> Array:
    if {type(item) for item in items} not in ({str}, {bytes}):
        raise ValueError("a 'strings' value contains items that are not text")
    # A text array pads every entry to the longest.
    padded_size = len(items) * max(map(len, items))
    return np.array(items, object if padded_size > _MAX_PADDED_CHARACTERS else None)
