"""Detection, verification and clustering, which need no gallery."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..descriptors.sface import SFaceExtractor
from ..detection.protocol import Detection, Detector
from ..detection.selection import select_dominant_face
from ..detection.yunet import YuNetDetector
from ..io.entries import Entry, Skipped
from ..io.gallery_schema import BoundingBox
from ..io.images import ImageLike, ImageSource, UnusableImageError, resolve_image_source
from ..io.layouts import Source, collect_entries
from ..matching.embedding_threshold import (
    SFACE_PRIOR,
    check_false_accept_rate,
    compute_threshold,
    estimate_cluster_threshold,
)
from ..matching.linkage import cluster_embeddings
from ..support.arguments import Array, Shape, check_finite_float
from ..support.jobs import Progress, iterate_jobs
from .components import Components


@dataclass(frozen=True, eq=False)
class DetectedFace:
    """One face in an image, and what is known about it.

    Parameters
    ----------
    bbox : tuple of int
        (left, top, width, height) in pixels of the upright image.
    landmarks : array of shape (5, 2) or (2, 2)
        The (x, y) of the eyes, then of the nose tip and mouth corners if the detector gives them.
    detection_score : float
        The detector's confidence; 0 for a tight crop in which it found no face.
    embedding : float32 array of shape (length,)
        A unit vector. SFace's has 128 numbers.
    source : str or None
        The path of the image; None for a single image in memory.
    label : str or None
        The enrolled person, or None unless `score` is above `threshold`.
    nearest_label : str or None
        The most similar enrolled person, however dissimilar.
    score : float or None
        The cosine similarity to `nearest_label`, up to 1. It is not a probability.
    threshold : float or None
        The score that `label` required.
    cluster_id : int or None
        From `cluster_faces`: equal for faces of one person, and 0 for the largest cluster.
    track_id : int or None
        From `Gallery.track_faces`: equal for one face in successive frames.
    """

    bbox: BoundingBox
    landmarks: Array = field(repr=False)
    detection_score: float
    embedding: Array = field(repr=False)
    source: str | None = None
    label: str | None = None
    nearest_label: str | None = None
    score: float | None = None
    threshold: float | None = None
    cluster_id: int | None = None
    track_id: int | None = None


class ImageFaces(NamedTuple):
    """The faces of one image in a batch.

    Parameters
    ----------
    source : str
        The path, or a name such as ``"<image 0>"`` for an image in memory.
    faces : list of DetectedFace
        Empty if there is none.
    skipped_reason : str or None
        Why the file, or a part of it, was not read.
    image_shape : (height, width) or None
        The upright size; None if the file was not read.
    """

    source: str
    faces: list[DetectedFace]
    skipped_reason: str | None = None
    image_shape: Shape | None = None


@dataclass(frozen=True, eq=False)
class FaceVerification:
    """Whether two images show one person. Its truth value is `is_match`.

    Parameters
    ----------
    is_match : bool
        Whether `score` is above `threshold`.
    score : float
        The cosine similarity, up to 1. It is not a probability.
    threshold : float
        The score that two different people exceed at the requested rate per pair.
    faces : (DetectedFace, DetectedFace)
        The faces that were compared.
    """

    is_match: bool
    score: float
    threshold: float
    faces: tuple[DetectedFace, DetectedFace]

    def __bool__(self) -> bool:
        return self.is_match


class FaceClusters(list[DetectedFace]):
    """A list of faces, each with a `cluster_id`.

    Parameters
    ----------
    faces : iterable of DetectedFace
        In the order of the images.
    skipped : list of (path, reason)
        The images that gave no face. It is available as the attribute `skipped`.
    """

    def __init__(self, faces: Iterable[DetectedFace] = (), skipped: Iterable[Skipped] = ()) -> None:
        super().__init__(faces)
        self.skipped = list(skipped)


def round_bbox(bbox: Sequence[float]) -> BoundingBox:
    left, top = round(bbox[0]), round(bbox[1])
    right, bottom = round(bbox[0] + bbox[2]), round(bbox[1] + bbox[3])
    return left, top, max(1, right - left), max(1, bottom - top)


def build_face(detection: Detection, embedding: Array, source: str | None = None) -> DetectedFace:
    return DetectedFace(
        round_bbox(detection.bbox), detection.landmarks, detection.score, embedding, source
    )


def select_subject_face(result: ImageFaces) -> DetectedFace | None:
    """Return the dominant face of an identified image, or else the one with the highest score."""
    if not result.faces or result.image_shape is None:
        return None
    detections = [Detection(face.bbox, face.landmarks) for face in result.faces]
    try:
        return result.faces[detections.index(select_dominant_face(detections, result.image_shape))]
    except ValueError:
        return max(result.faces, key=lambda face: face.score or 0)


def resolve_single_image(image: ImageLike) -> tuple[ImageSource, str | None]:
    """Return the source and its path, if it is a file."""
    if isinstance(image, list | tuple) and any(isinstance(i, str | os.PathLike) for i in image):
        raise ValueError("image is a list of paths: use Gallery.identify_images or cluster_faces")
    source = resolve_image_source(image)
    if not isinstance(source, Path):
        return source, None
    if not source.exists():
        raise FileNotFoundError(f"{source} does not exist")
    if source.is_dir():
        raise ValueError(
            f"{source} is a directory, not one image: use Gallery.identify_images or cluster_faces"
        )
    return source, os.fspath(source)


def create_sface_components(detector: Detector | None, min_face_size: int | None) -> Components:
    if detector is not None and min_face_size is not None:
        raise ValueError("pass either detector or min_face_size, which configures the default one")
    return Components.create(detector or YuNetDetector(min_face_size), [SFaceExtractor()])


def detect_faces(
    image: ImageLike, *, min_face_size: int | None = None, detector: Detector | None = None
) -> list[DetectedFace]:
    """Find every face in an image, and compute its embedding.

    Parameters
    ----------
    image : path, bytes, file object, Pillow image, or grey or RGB array
        Its EXIF orientation is applied.
    min_face_size : int, optional
        The smallest face in pixels; see `YuNetDetector`.
    detector : Detector, optional
        A replacement for YuNet.

    Returns
    -------
    list of DetectedFace
        From left to right, without labels. Empty if there is no face.

    Raises
    ------
    ValueError
        If `image` cannot be decoded.
    WeightsError
        If the weights are neither present nor downloadable.
    """
    source, path = resolve_single_image(image)
    return _find_faces(create_sface_components(detector, min_face_size), source, path).faces


def _find_faces(components: Components, source: ImageSource, path: str | None) -> ImageFaces:
    pyramid, unread_pages = components.read_pyramid(source)
    if not (detections := components.detect_faces(pyramid)):
        return ImageFaces(path or "", [], components.describe_no_face(pyramid.shape))
    embeddings = components.compute_embeddings(pyramid, detections)
    faces = [build_face(*pair, path) for pair in zip(detections, embeddings, strict=True)]
    return ImageFaces(path or "", faces, unread_pages)


def verify_faces(
    image_a: ImageLike,
    image_b: ImageLike,
    *,
    false_accept_rate: float = 0.01,
    min_face_size: int | None = None,
    detector: Detector | None = None,
) -> FaceVerification:
    """Decide whether two images show the same person.

    Parameters
    ----------
    image_a, image_b : path, bytes, file object, Pillow image, or grey or RGB array
        Each must have one face, or one that is clearly the largest and most central.
    false_accept_rate : float
        The greatest acceptable fraction of pairs of different people that match: a rate per pair.
    min_face_size : int, optional
        The smallest face in pixels; see `YuNetDetector`.
    detector : Detector, optional
        A replacement for YuNet.

    Returns
    -------
    FaceVerification
        With `is_match`, `score` and `threshold`.

    Raises
    ------
    ValueError
        If an image cannot be decoded, has no face, or has several and none is dominant.
    WeightsError
        If the weights are neither present nor downloadable.
    """
    threshold = compute_threshold(check_false_accept_rate(false_accept_rate), 1, SFACE_PRIOR)
    components = create_sface_components(detector, min_face_size)
    first = find_dominant_face(components, image_a, "image_a")
    second = find_dominant_face(components, image_b, "image_b")
    score = min(1.0, float(first.embedding @ second.embedding))
    return FaceVerification(score > threshold, score, threshold, (first, second))


def find_dominant_face(components: Components, image: ImageLike, name: str) -> DetectedFace:
    source, path = resolve_single_image(image)
    name = f"{name} ({path})" if path else name
    try:
        pyramid, _ = components.read_pyramid(source)
    except UnusableImageError as error:
        raise UnusableImageError(f"{name}: {error}") from None
    if not (detections := components.detect_faces(pyramid)):
        raise ValueError(f"{name}: {components.describe_no_face(pyramid.shape)}")
    try:
        detection = select_dominant_face(detections, pyramid.shape)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    embeddings = components.compute_embeddings(pyramid, [detection])
    return build_face(detection, embeddings[0], path)


def find_entry_faces(components: Components, entry: Entry) -> ImageFaces:
    """Return the faces of one image of a batch, or the reason that it gives none."""
    try:
        return _find_faces(components, entry.source, os.fspath(entry.path))
    except UnusableImageError as error:
        return ImageFaces(os.fspath(entry.path), [], str(error))


def cluster_faces(
    images: Source,
    *,
    threshold: float | None = None,
    min_face_size: int | None = None,
    detector: Detector | None = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> FaceClusters:
    """Find every face in a set of images, and group the faces by person.

    Clustering is by average linkage. Its time is quadratic and its memory linear in the faces.

    Parameters
    ----------
    images : directory, CSV, or iterable of images
        Directory names and labels are ignored.
    threshold : float, optional
        The lowest mean cosine similarity at which two clusters merge. The default is 0.4, and up
        to 0.55 if different people in these images are more alike than usual.
    min_face_size : int, optional
        The smallest face in pixels; see `YuNetDetector`.
    detector : Detector, optional
        A replacement for YuNet.
    n_jobs : int, optional
        The number of joblib workers; -1 is one for each core.
    progress : callable, optional
        Called with (images done, images in all).

    Returns
    -------
    FaceClusters
        A list of DetectedFace, each with `cluster_id` and `source`. Its attribute `skipped` has
        the images that gave no face.

    Raises
    ------
    WeightsError
        If the weights are neither present nor downloadable.
    """
    if threshold is not None and not -1 <= check_finite_float(threshold, "threshold") <= 1:
        raise ValueError(f"threshold must be a cosine similarity, from -1 to 1, not {threshold}")
    if isinstance(images, list | tuple) and not images:
        return FaceClusters()
    components = create_sface_components(detector, min_face_size)
    entries, skipped = collect_entries(images, keep_unlabeled=True)
    faces: list[DetectedFace] = []
    jobs = [(components, entry) for entry in entries]
    for result in iterate_jobs(find_entry_faces, jobs, n_jobs, progress, limit_blas=False):
        faces += result.faces
        if result.skipped_reason:
            skipped.append(Skipped(Path(result.source), result.skipped_reason))
    if faces:
        embeddings = np.stack([face.embedding for face in faces])
        if threshold is None:
            threshold = estimate_cluster_threshold(embeddings)
        cluster_ids = cluster_embeddings(embeddings, threshold).tolist()
        faces = [replace(face, cluster_id=i) for face, i in zip(faces, cluster_ids, strict=True)]
    return FaceClusters(faces, skipped)
