"""Importing OpenCV and loading its Haar cascades, with errors that name the cause."""

import threading
from pathlib import Path
from typing import Any
lazy from importlib import metadata

_CONTRIB_DISTRIBUTION = "opencv-contrib-python-headless"
_PLAIN_DISTRIBUTIONS = ("opencv-python", "opencv-python-headless")
# A CascadeClassifier keeps state while it runs, so each thread has its own.
_thread_cascades = threading.local()


def import_opencv() -> Any:
    """Return the `cv2` module, or raise ImportError if it has no cascade classifier."""
    requirement = f"face detection with cascades needs {_CONTRIB_DISTRIBUTION} 5.1 or later"
    try:
        import cv2.data
    except ImportError as error:
        if error.name == "cv2" and isinstance(error, ModuleNotFoundError):
            raise ImportError(f"{requirement}: install quadface with its [detect] extra") from None
        raise ImportError(f"{requirement}, but importing cv2 failed: {error}") from error
    if hasattr(cv2, "CascadeClassifier"):
        return cv2
    plain = [name for name in _PLAIN_DISTRIBUTIONS if any(metadata.distributions(name=name))]
    reinstall = f"`pip install --force-reinstall {_CONTRIB_DISTRIBUTION}`"
    if plain:
        raise ImportError(
            f"{requirement}, but the cv2 module comes from {' or '.join(plain)}, which has no "
            f"CascadeClassifier and overwrites the contrib build: run `pip uninstall "
            f"{' '.join(plain)}`, then {reinstall}"
        )
    raise ImportError(
        f"{requirement}, but {cv2.__file__!r} has no CascadeClassifier: run {reinstall}"
    )


def load_cascade(name: str) -> Any:
    """Return the calling thread's classifier for OpenCV's `haarcascade_{name}.xml`."""
    cascades = vars(_thread_cascades)
    if name not in cascades:
        cascades[name] = _read_cascade(name)
    return cascades[name]


def _read_cascade(name: str) -> Any:
    # The errors are OSError, not ValueError, which would be reported as a skipped photo.
    cv2 = import_opencv()
    path = Path(cv2.data.haarcascades, f"haarcascade_{name}.xml")
    advice = f"check its permissions, or reinstall {_CONTRIB_DISTRIBUTION}"
    try:
        # Python opens the file, because OpenCV crashes on a path that is not UTF-8.
        text = path.read_text("latin-1")
    except OSError as error:
        raise OSError(
            f"cannot read the cascade {str(path)!r} ({error.strerror}): {advice}"
        ) from None
    cascade, storage = cv2.CascadeClassifier(), cv2.FileStorage()
    try:
        storage.open(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        is_valid = cascade.read(storage.getFirstTopLevelNode())
    except cv2.error:
        is_valid = False
    if not is_valid:
        raise OSError(f"the cascade {str(path)!r} is corrupt: reinstall {_CONTRIB_DISTRIBUTION}")
    return cascade
