# The part of _core.pyi that cpp/bindings/faces.cpp defines.
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

type _Array = NDArray[Any]

class MultiScaleLbpExtractor:
    def __init__(self, parameters: dict[str, float], /) -> None: ...
    def get_descriptor_size(self) -> int: ...
    def get_grid_shape(self, grid_index: int, /) -> list[int]: ...
    def compute_mirror_permutation(self) -> _Array: ...
    def compute_descriptors(
        self, images: _Array, reference: _Array, threads: int, /
    ) -> tuple[_Array, _Array]: ...

class CollaborativeMatcher:
    def __init__(
        self,
        extractor: MultiScaleLbpExtractor,
        parameters: dict[str, float],
        chunks: Sequence[_Array],
        class_indices: _Array,
        class_count: int,
        /,
    ) -> None: ...
    def identify(self, probes: _Array, top: int, threads: int, /) -> tuple[_Array, _Array]: ...
    def identify_descriptors(
        self, descriptors: _Array, top: int, threads: int, /
    ) -> tuple[_Array, _Array]: ...
    def verify(self, probes: _Array, claims: _Array, threads: int, /) -> _Array: ...
