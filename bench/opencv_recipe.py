"""OpenCV's recipe for naming faces: YuNet, SFace, the nearest photo and a fixed threshold."""

import os

import cv2
import numpy as np

from quadface.descriptors.sface import CROP_LANDMARKS
from quadface.inference.weights import SFACE_WEIGHTS, YUNET_WEIGHTS, find_weights

THRESHOLD = 0.363
MAX_WIDTH = 640
# OpenCV's default of 0.9 misses many faces that it would recognize.
MIN_DETECTION_SCORE = 0.7


class OpenCvRecipe:
    def __init__(self):
        self._detector = cv2.FaceDetectorYN.create(
            str(find_weights(YUNET_WEIGHTS)), "", (320, 320), MIN_DETECTION_SCORE
        )
        # cv2.FaceRecognizerSF cannot load this file, which lists its weights as graph inputs.
        self._network = cv2.dnn.readNetFromONNX(str(find_weights(SFACE_WEIGHTS)))

    def detect_faces(self, bgr):
        """Return a row for each face: its box and five landmarks."""
        scale = min(1, MAX_WIDTH / bgr.shape[1])
        reduced = cv2.resize(bgr, None, fx=scale, fy=scale) if scale < 1 else bgr
        self._detector.setInputSize(reduced.shape[1::-1])
        _, rows = self._detector.detect(reduced)
        return np.empty((0, 14)) if rows is None else rows[:, :14] / scale

    def compute_embedding(self, bgr, row):
        points = row[4::2] + 1j * row[5::2]
        (step, origin), *_ = np.linalg.lstsq(np.c_[points, np.ones(5)], CROP_LANDMARKS)
        matrix = [[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]]
        crop = cv2.warpAffine(bgr, np.array(matrix), (112, 112))
        self._network.setInput(cv2.dnn.blobFromImage(crop, swapRB=True), "data")
        embedding = self._network.forward()[0]
        return embedding / np.linalg.norm(embedding)

    def describe_faces(self, image):
        """Return the box and the embedding of each face in a path, or a grey or BGR array."""
        bgr = read_bgr(image)
        return [(row[:4], self.compute_embedding(bgr, row)) for row in self.detect_faces(bgr)]


def read_bgr(image):
    if isinstance(image, str | os.PathLike):
        return cv2.imread(os.fspath(image))
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image
