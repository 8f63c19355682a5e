"""Reading and writing model files, without scikit-learn. See docs/file-format.md."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from ..support.arguments import Array
from ..support.atomic_write import AnyPath, remove_stale_temporary_directories, write_atomically
from ..support.specs import ComponentSpec, UnsupportedSpecError, check_spec
from . import migrations
from .file_types import SQLITE_HEADER
from .locking import lock_file
from .serialization import Encoder, Resolver, decode_value

FORMAT_VERSION = 2
MAX_FILE_BYTES = 2**36
_DECODING_ERRORS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


class StoredModel(NamedTuple):
    """The contents of a model file in the current format. `state` is None before fitting."""

    estimator: str
    parameters: dict[str, Any]
    state: dict[str, Any] | None


class UnusableModelError(ValueError):
    """The file is intact, but the caller cannot use it as requested."""


def write_model(stored: StoredModel, path: AnyPath) -> None:
    encoder = Encoder()
    metadata = {
        "format": "quadface",
        "version": str(FORMAT_VERSION),
        "model": json.dumps(encode_model(stored, encoder)),
    }
    _check_file_size(sum(array.nbytes for array in encoder.arrays.values()), path)
    metadata["sha256"] = compute_checksum(metadata, encoder.arrays)
    with lock_file(path):
        remove_stale_temporary_directories(path)  # They may hold people forgotten since.
        try:
            with write_atomically(path, private=True, keep_mode=True) as temporary_path:
                save_file(encoder.arrays, temporary_path, metadata)
        except SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from None


def read_model[Model](
    path: AnyPath, build: Callable[[StoredModel], Model], extractor: Any = None
) -> Model:
    """Read a file of any released format, and return `build` of its migrated contents."""
    metadata, arrays = _read_tensors(path)
    version = metadata.get("version", "")
    if version not in map(str, range(1, FORMAT_VERSION + 1)):
        raise ValueError(
            f"{path} has format version {version!r}, and this quadface reads versions 1 to "
            f"{FORMAT_VERSION}: upgrade quadface to read a newer file"
        )
    if metadata.pop("sha256", None) != compute_checksum(metadata, arrays):
        raise ValueError(f"{path} is damaged or was altered: its checksum does not match")
    component_specs = []

    def resolve_component(type_name: str, fields: dict[str, Any]) -> Any:
        if type_name != "component":
            raise ValueError(f"unknown type {type_name!r}")
        component_specs.append(spec := ComponentSpec.from_state(fields["spec"]))
        if extractor is None:
            raise UnusableModelError(
                f"{path} was saved with the extractor {spec}: pass it as load(path, extractor=...)"
            )
        try:
            check_spec(extractor, spec, "extractor")
        except ValueError as error:
            raise UnusableModelError(f"{path}: {error}") from None
        return extractor

    try:
        tree = json.loads(metadata["model"])
        if version == "1":
            model = build(_decode_format_1(tree, arrays))
        else:
            model = build(decode_model(tree, arrays, resolve_component))
    except UnusableModelError:
        raise
    except UnsupportedSpecError as error:
        raise ValueError(f"{path}: {error}") from None
    except _DECODING_ERRORS as error:
        raise ValueError(f"{path} is damaged: {type(error).__name__}: {error}") from None
    if extractor is not None and not component_specs:
        raise ValueError(f"{path} was saved without a custom extractor: omit extractor")
    return model


def encode_model(stored: StoredModel, encoder: Encoder) -> dict[str, Any]:
    return {
        "estimator": stored.estimator,
        "parameters": encoder.encode_value(stored.parameters),
        "state": encoder.encode_value(stored.state),
    }


def decode_model(
    tree: Mapping[str, Any], arrays: dict[str, Array], resolve: Resolver
) -> StoredModel:
    return StoredModel(
        tree["estimator"],
        decode_value(tree["parameters"], arrays, resolve),
        decode_value(tree["state"], arrays, resolve),
    )


def compute_checksum(metadata: dict[str, str], arrays: dict[str, Array]) -> str:
    layout = {name: [array.dtype.name, array.shape] for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([metadata, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].reshape(-1).view("u1").data)
    return digest.hexdigest()


def _decode_format_1(tree: dict[str, Any], arrays: dict[str, Array]) -> StoredModel:
    def decode(value: Any) -> Any:
        return decode_value(value, arrays, lambda _, fields: migrations.Format1Record(**fields))

    parameters = {name: decode(value) for name, value in tree["parameters"].items()}
    state = migrations.migrate_format_1(tree["estimator"], decode(tree["fitted"]))
    return StoredModel(tree["estimator"], parameters, state)


def _read_tensors(path: AnyPath) -> tuple[dict[str, str], dict[str, Array]]:
    file_path = Path(path).expanduser()
    if file_path.exists() and not file_path.is_file():
        raise ValueError(f"{path} is not a regular file, so it is not a quadface model")
    with file_path.open("rb") as file:
        if file.read(len(SQLITE_HEADER)) == SQLITE_HEADER:
            raise ValueError(f"{path} is a database, not a quadface model: open it with Gallery")
        _check_file_size(file_size := file.seek(0, 2), path)
    try:
        # With a memory map, a file that is truncated during the read would raise SIGBUS.
        with safe_open(file_path, framework="numpy", backend="pread") as contents:
            metadata = contents.metadata() or {}
            if metadata.get("format") == "quadface":
                return metadata, {name: contents.get_tensor(name) for name in contents.keys()}  # noqa: SIM118
    except MemoryError:
        raise MemoryError(f"not enough memory to load {path} ({file_size / 1e6:.0f} MB)") from None
    except (SafetensorError, OSError, TypeError, AttributeError, ValueError) as error:
        raise ValueError(
            f"{path} is not a quadface model, or is truncated or damaged ({error})"
        ) from None
    raise ValueError(f"{path} is not a quadface model")


def _check_file_size(size: int, path: AnyPath) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"{path} exceeds the limit of {MAX_FILE_BYTES >> 30} GiB for a model file")
