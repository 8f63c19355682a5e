# The part of _core.pyi that cpp/bindings/tracking.cpp defines.
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

def sample_gray(
    image: NDArray[Any], window: Sequence[float], size: tuple[int, int], /
) -> NDArray[Any]: ...
def match_patch(region: NDArray[Any], patch: NDArray[Any], /) -> tuple[float, float, float]: ...
