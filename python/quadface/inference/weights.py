"""The pretrained weights: where they are, their download, and their hash check."""

import hashlib
import logging
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

lazy import filelock
lazy import platformdirs
lazy import pooch

_logger = logging.getLogger(__name__)

_DEFAULT_ENDPOINT = "https://huggingface.co"
_TRUE_VALUES = ("1", "ON", "TRUE", "YES")
_TIMEOUT_SECONDS = 30


class WeightsError(OSError):
    """A file of pretrained weights is missing or has the wrong hash."""


@dataclass(frozen=True)
class WeightsFile:
    """A file on the Hugging Face hub, pinned by its hash."""

    name: str
    repository: str
    revision: str
    sha256: str

    @property
    def url(self) -> str:
        endpoint = (os.environ.get("HF_ENDPOINT") or _DEFAULT_ENDPOINT).rstrip("/")
        return f"{endpoint}/{self.repository}/resolve/{self.revision}/{self.name}"

    def is_valid_at(self, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


YUNET_WEIGHTS = WeightsFile(
    "face_detection_yunet_2023mar.onnx",
    "opencv/face_detection_yunet",
    "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
# No revision is known to hold this file, so the hash alone pins it.
SFACE_WEIGHTS = WeightsFile(
    "face_recognition_sface_2021dec_int8bq.onnx",
    "opencv/face_recognition_sface",
    "main",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
)


def get_cache_directory() -> Path:
    return platformdirs.user_cache_path("quadface") / "models"


def find_weights(weights: WeightsFile, *, download: bool = True) -> Path:
    """Return the path of the verified file, downloading it unless QUADFACE_MODELS is set."""
    directory = _get_models_directory()
    path = (directory or get_cache_directory()) / weights.name
    if weights.is_valid_at(path):
        return path
    if directory is None and download:
        return _download_file(weights, path.parent)
    problem = f"does not have the SHA-256 {weights.sha256}" if path.exists() else "does not exist"
    raise _build_error(weights, f"{path} {problem}")


def download_weights(directory: str | os.PathLike[str] | None = None) -> list[Path]:
    """Download the weights of YuNet and SFace, unless valid copies are already there.

    Parameters
    ----------
    directory : path, optional
        Where to put the files. The default is the directory in ``QUADFACE_MODELS``, or else the
        user's cache directory.

    Returns
    -------
    list of Path
        The verified files.

    Raises
    ------
    WeightsError
        If a download fails, has the wrong hash, or is forbidden by ``HF_HUB_OFFLINE``.
    """
    target = Path(directory or _get_models_directory() or get_cache_directory()).expanduser()
    return [
        path
        if weights.is_valid_at(path := target / weights.name)
        else _download_file(weights, target)
        for weights in (YUNET_WEIGHTS, SFACE_WEIGHTS)
    ]


def _get_models_directory() -> Path | None:
    directory = os.environ.get("QUADFACE_MODELS")
    return Path(directory).expanduser() if directory else None


def _download_file(weights: WeightsFile, directory: Path) -> Path:
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in _TRUE_VALUES:
        raise _build_error(weights, f"{directory} has no valid copy, and HF_HUB_OFFLINE is set")
    path, partial_directory = directory / weights.name, directory / f".{weights.name}.partial"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(directory / f".{weights.name}.lock"):
            if weights.is_valid_at(path):
                return path
            _logger.info("downloading %s", weights.name)
            try:
                downloader = pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT_SECONDS)
                partial_directory.mkdir(exist_ok=True)
                partial_path = partial_directory / weights.name
                downloader(weights.url, partial_path, None)
                if not weights.is_valid_at(partial_path):
                    raise OSError(f"the file does not have the SHA-256 {weights.sha256}")
                partial_path.replace(path)
            finally:
                shutil.rmtree(partial_directory, ignore_errors=True)
    except OSError as error:
        raise _build_error(weights, f"the download to {directory} failed ({error})") from error
    return path


def _build_error(weights: WeightsFile, cause: str) -> WeightsError:
    return WeightsError(
        f"cannot load the weights {weights.name}: {cause}. Either run `quadface download` with "
        "access to the Hugging Face hub (or a mirror in HF_ENDPOINT), or run `quadface download "
        "DIRECTORY` on another machine, copy DIRECTORY here and set QUADFACE_MODELS to it"
    )
