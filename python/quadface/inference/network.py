"""Running a network on ncnn. Each is converted once per machine and loaded once per process."""

import json
import logging
import os
import tempfile
import threading
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
lazy import ncnn

from ..support.arguments import Array, Shape, check_choice
from .weights import WeightsFile, find_weights, get_cache_directory
lazy from .conversion import convert_onnx_to_ncnn

_logger = logging.getLogger(__name__)

# Increment it when conversion.py changes its output.
_CONVERSION_VERSION = 1

_networks: dict[tuple[WeightsFile, str], Network] = {}
_load_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_load_lock.acquire,
        after_in_parent=_load_lock.release,
        after_in_child=_load_lock.release,
    )


class Network:
    """A loaded network. It is thread-safe, and releases the GIL while it runs."""

    def __init__(self, description: str, weights_path: Path, precision: str) -> None:
        self._net = ncnn.Net()
        options = self._net.opt
        # Callers parallelize over images. OpenMP threads would hang a forked child.
        options.num_threads = 1
        options.use_vulkan_compute = False
        options.use_fp16_packed = options.use_fp16_arithmetic = False
        # On x86 this affects only the weights of fully connected layers. SFace's are 26 MB in
        # float32 and each is used once per face, so memory bandwidth bounds that layer.
        options.use_fp16_storage = precision == "float16"
        options.use_bf16_packed = options.use_bf16_storage = precision == "bfloat16"
        self._net.load_param_mem(description)
        if self._net.load_model(os.fsencode(weights_path)) != 0:
            raise OSError(f"ncnn cannot load the converted weights {weights_path}")

    def run(
        self, image: Array, *, bgr: bool = False, size: Shape | None = None, multiple: int = 1
    ) -> Callable[[str], Array]:
        """Return a function from an output's name to its value, which is computed on request.

        The grey or RGB uint8 `image` is resized bilinearly to `size`, then padded with black at
        the bottom and right to a `multiple` of pixels. `bgr` reverses its channels.
        """
        types = ncnn.Mat.PixelType
        height, width = size or image.shape[:2]
        color_type = types.PIXEL_RGB2BGR if bgr else types.PIXEL_RGB
        blob = ncnn.Mat.from_pixels_resize(
            np.ascontiguousarray(image),
            types.PIXEL_GRAY2RGB if image.ndim == 2 else color_type,
            image.shape[1],
            image.shape[0],
            width,
            height,
        )
        if height % multiple or width % multiple:
            padding = 0, -height % multiple, 0, -width % multiple
            border_type = ncnn.BorderType.BORDER_CONSTANT
            blob = ncnn.copy_make_border(blob, *padding, border_type, 0, self._net.opt)
        extractor = self._net.create_extractor()
        extractor.input("input", blob)

        def compute_output(name: str) -> Array:
            status, output = extractor.extract(name)
            if status != 0:
                raise MemoryError(f"ncnn failed with status {status} on shape {image.shape}")
            return np.array(output)

        return compute_output


def select_precision() -> str:
    """Return QUADFACE_PRECISION, or the 16-bit format for which the processor has instructions."""
    if precision := os.environ.get("QUADFACE_PRECISION"):
        return check_choice(precision, "QUADFACE_PRECISION", ("float32", "float16", "bfloat16"))
    # NumPy has no public query for processor features; without this one, float32 is always right.
    features = getattr(np._core._multiarray_umath, "__cpu_features__", {})  # type: ignore[attr-defined]
    if features.get("AVX512BF16"):
        return "bfloat16"
    return "float16" if features.get("F16C") else "float32"


def load_network(weights: WeightsFile, *, allow_16_bits: bool = False) -> Network:
    key = weights, select_precision() if allow_16_bits else "float32"
    if key not in _networks:
        with _load_lock:
            if key not in _networks:
                _networks[key] = _build_network(*key)
    return _networks[key]


def _build_network(weights: WeightsFile, precision: str) -> Network:
    source_path = find_weights(weights)
    weights_path = get_cache_directory() / f"{weights.sha256[:16]}-{_CONVERSION_VERSION}.bin"
    if (description := _read_cached_description(weights_path)) is not None:
        return Network(description, weights_path, precision)
    description, data = convert_onnx_to_ncnn(source_path)
    try:
        _write_cache(weights_path, description, data)
    except OSError as error:
        _logger.info("cannot cache the converted %s: %s", weights.name, error.strerror)
        with tempfile.TemporaryDirectory() as directory:
            weights_path = Path(directory, weights_path.name)
            weights_path.write_bytes(data)
            return Network(description, weights_path, precision)
    return Network(description, weights_path, precision)


def _compute_checksum(description: str, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(description.encode()))


def _read_cached_description(weights_path: Path) -> str | None:
    """Return None unless both cached files are intact."""
    try:
        description, checksum = json.loads(weights_path.with_suffix(".json").read_bytes())
        if _compute_checksum(description, weights_path.read_bytes()) == checksum:
            return str(description)
    except OSError, ValueError, TypeError:
        pass
    return None


def _write_cache(weights_path: Path, description: str, data: bytes) -> None:
    # Concurrent writers produce identical files, so atomic replacement needs no lock.
    weights_path.parent.mkdir(parents=True, exist_ok=True)
    header = json.dumps([description, _compute_checksum(description, data)]).encode()
    with tempfile.TemporaryDirectory(dir=weights_path.parent) as directory:
        for path, content in ((weights_path, data), (weights_path.with_suffix(".json"), header)):
            temporary_path = Path(directory, path.name)
            temporary_path.write_bytes(content)
            temporary_path.replace(path)
