"""The scikit-learn adapter of the recognition pipeline."""

import os
import threading
from typing import Any, Self

from numpy.typing import ArrayLike

from ..descriptors.protocol import DescriptorExtractor
from ..matching.calibration import Calibration
from ..matching.ranking import Matches, Verification
from ..recognition.pipeline import RecognitionPipeline
from ..support.arguments import Array, get_thread_count
from .interface import ImageClassifier

# Held while a snapshot is replaced by one derived from it. Searches take no lock.
_gallery_update_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_gallery_update_lock.acquire,
        after_in_parent=_gallery_update_lock.release,
        after_in_child=_gallery_update_lock.release,
    )


class FaceRecognizer(ImageClassifier[RecognitionPipeline]):
    """Identify people in face crops, from one image per person upward.

    It takes crops of any one size from 32x32 up and normalizes them itself. Results depend on
    which images are enrolled, never on the order or batches in which they were enrolled.

    Parameters
    ----------
    extractor : DescriptorExtractor, optional
        Its vectors are matched by cosine similarity. The default is multi-scale LBP, matched by
        collaborative representation.
    n_jobs : int, optional
        The number of threads. None is one and -1 is all cores.

    References
    ----------
    .. [1] L. Zhang, M. Yang and X. Feng, "Sparse representation or collaborative representation:
       which helps face recognition?", ICCV 2011.

    Examples
    --------
    >>> from quadface.datasets import make_faces
    >>> faces = make_faces(3, 2)
    >>> people = FaceRecognizer().enroll(faces.images[::2], ["ana", "bo", "cy"])
    >>> people.identify(faces.images[3]).labels.tolist()
    [['bo']]
    """

    _record_type = RecognitionPipeline

    def __init__(
        self, extractor: DescriptorExtractor | None = None, *, n_jobs: int | None = None
    ) -> None:
        self.extractor = extractor
        self.n_jobs = n_jobs

    def fit(self, images: ArrayLike, y: Any) -> Self:
        """Start a new, uncalibrated gallery from these images.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, grey or colour. Later images must have the same size and alignment.
        y : label or sequence of n labels
            The person in each image, or in all of them.

        Returns
        -------
        FaceRecognizer
            This recognizer.

        Raises
        ------
        ValueError
            If an image is featureless, or is identical to one with another label.
        """
        pipeline = RecognitionPipeline.create(images, y, self.extractor, self._thread_count)
        with _gallery_update_lock:
            self._record = pipeline
        return self

    def enroll(self, images: ArrayLike, labels: Any) -> Self:
        """Add images to the gallery, all or none. An image that is already enrolled is skipped.

        A calibration stays in force, and its thresholds follow the new gallery.

        Parameters
        ----------
        images : array of shape (n, height, width) or (height, width)
            Face crops, prepared as the enrolled ones were.
        labels : label or sequence of n labels
            The person in each image, or in all of them.

        Returns
        -------
        FaceRecognizer
            This recognizer.

        Raises
        ------
        ValueError
            If an image is featureless or is identical to one with another label, or if `labels`
            is a tuple of length n, which could be one label or n.
        """
        while True:
            base = self._record
            if base is None:
                created = RecognitionPipeline.create(
                    images, labels, self.extractor, self._thread_count
                )
            else:
                added = base.compute_templates(images, labels, self._thread_count)
            with _gallery_update_lock:
                current = self._record
                if current is None and base is None:
                    self._record = created
                    return self
                # Otherwise another thread called fit during extraction, and it is repeated.
                if current and base and current.preprocessing is base.preprocessing:
                    self._record = current.add_templates(added, images)
                    return self

    def forget(self, label: Any) -> Self:
        """Remove every template of a person.

        A calibration stays in force. While too few people remain for a threshold, which is normally
        one, nobody is accepted.

        Parameters
        ----------
        label : label
            The person.

        Returns
        -------
        FaceRecognizer
            This recognizer.

        Raises
        ------
        ValueError
            If `label` is not enrolled.
        """
        with _gallery_update_lock:
            self._record = self._get_record().forget(label)
        return self

    def identify(self, images: ArrayLike, top: int = 1) -> Matches:
        """Find the nearest people to each image, and decide whether the first is a match.

        Parameters
        ----------
        images : array of shape (n, height, width) or (height, width)
            Face crops, prepared as the enrolled ones were.
        top : int, default 1
            The number of people per image. If fewer are enrolled, all are returned.

        Returns
        -------
        Matches
            The nearest labels and their scores. Once calibrated, `known` is False for a stranger
            and for a featureless image.
        """
        return self._get_record().identify(images, top, self._thread_count)

    def rank(self, images: ArrayLike, top: int = 1) -> Matches:
        """Rank the enrolled people for each image, whether or not they pass the threshold.

        Parameters
        ----------
        images : array of shape (n, height, width) or (height, width)
            Face crops, prepared as the enrolled ones were.
        top : int, default 1
            The number of people per image.

        Returns
        -------
        Matches
            The result of `identify`.
        """
        return self.identify(images, top)

    def predict(self, images: ArrayLike) -> Array:
        """Return the label of each image, or None for a stranger once calibrated.

        Parameters
        ----------
        images : array of shape (n, height, width) or (height, width)
            Face crops, prepared as the enrolled ones were.

        Returns
        -------
        array of shape (n,)
            Before calibration, the nearest label. After it, an object array that holds None where
            the best score does not exceed the threshold.
        """
        matches = self.identify(images)
        if matches.known is None:
            return matches.labels[:, 0]
        labels = matches.labels[:, 0].astype(object)
        labels[~matches.known] = None
        return labels

    def verify(self, images: ArrayLike, labels: Any) -> Verification:
        """Decide whether each image shows the enrolled person that its label claims.

        Parameters
        ----------
        images : array of shape (n, height, width) or (height, width)
            Face crops, prepared as the enrolled ones were.
        labels : label or sequence of n labels
            The claim for each image, or for all of them.

        Returns
        -------
        Verification
            The score of each claim and, once calibrated, whether it is accepted.

        Raises
        ------
        ValueError
            If a label is not enrolled.
        """
        return self._get_record().verify(images, labels, self._thread_count)

    def explain(self, images: ArrayLike, labels: Any = None) -> Array:
        """Map the regions that support each match over the runner-up, for `plot.evidence`.

        Each of 49 overlapping windows is filled with its mean grey level, and the image is scored
        again. The fall in the lead over the runner-up is spread over the window's pixels.

        Parameters
        ----------
        images : array of shape (n, height, width) or (height, width)
            Face crops, prepared as the enrolled ones were.
        labels : label or sequence of n labels, optional
            The person to explain for each image; by default the nearest, whether or not that
            passes the threshold. The runner-up is the nearest other person.

        Returns
        -------
        float32 array of shape (n, height, width)
            Score per pixel: positive supports the person, and negative the runner-up.

        Raises
        ------
        ValueError
            If a label is not enrolled, or only one person is.

        References
        ----------
        .. [1] M. Zeiler and R. Fergus, "Visualizing and understanding convolutional networks",
           ECCV 2014.

        Examples
        --------
        >>> from quadface.datasets import make_faces
        >>> faces = make_faces(3, 2)
        >>> people = FaceRecognizer().fit(faces.images[::2], ["ana", "bo", "cy"])
        >>> maps = people.explain(faces.images[3])
        >>> maps.shape, bool(maps.sum() > 0)
        ((1, 128, 128), True)
        """
        return self._get_record().explain(images, labels, self._thread_count)

    def calibrate(
        self,
        strangers: ArrayLike | None = None,
        false_accept_rate: float = 0.01,
        *,
        groups: Any = None,
    ) -> Self:
        """Set the thresholds that reject people who are not enrolled.

        Enrolled people are held out in turn and scored against the others as impostors. Images of
        strangers can raise the resulting thresholds, but never lower them.

        Parameters
        ----------
        strangers : array of shape (n, height, width), optional
            At least ``1 / false_accept_rate - 1`` different crops of people who are not enrolled,
            best taken as later probes will be.
        false_accept_rate : float, default 0.01
            Per probe for `identify` and `predict`, and per claim for `verify`.
        groups : sequence of n labels, optional
            The person in each image of `strangers`; by default it is estimated. Many images of few
            people count as less evidence.

        Returns
        -------
        FaceRecognizer
            This recognizer.

        Raises
        ------
        TooFewPeopleError
            A ValueError, if fewer than 5 people are enrolled and `strangers` is None, or fewer
            than 2 in any case. That minimum is 3 with a custom `extractor` or a gallery
            saved by version 0.1.0.
        ValueError
            If `strangers` has too few images, or includes an enrolled image or label.

        Examples
        --------
        >>> from quadface.datasets import make_faces
        >>> faces = make_faces(9, 2)
        >>> people = FaceRecognizer().fit(faces.images[:16:2], list("abcdefgh")).calibrate()
        >>> people.predict(faces.images[[3, 17]]).tolist()
        ['b', None]
        """
        pipeline = self._get_record()
        calibrated = pipeline.calibrate(strangers, false_accept_rate, groups, self._thread_count)
        with _gallery_update_lock:
            if self._record is None or self._record.templates is not pipeline.templates:
                raise RuntimeError("the gallery changed during calibration: call calibrate again")
            self._record = calibrated
        return self

    @property
    def labels_(self) -> Array:
        """Get the label of each enrolled image.

        Returns
        -------
        array of shape (template_count,)
            The labels, in the order of enrolment.
        """
        return self._get_record().templates.labels.copy()

    @property
    def calibration_(self) -> Calibration | None:
        """Get the false-accept rate and the thresholds for the current gallery.

        Returns
        -------
        Calibration or None
            None until `calibrate` is called.
        """
        return self._get_record().calibration

    @property
    def _thread_count(self) -> int:
        return get_thread_count(self.n_jobs)

    def _can_predict(self, record: RecognitionPipeline) -> bool:
        # An emptied gallery keeps its preprocessing and specs for the next enrolment.
        return len(record.templates) > 0
