"""A detector and an extractor for textured squares on black, to test tracking without weights."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

import quadface as qf

SIDE = 40
FRAME_SHAPE = (120, 240)


@dataclass
class SquareDetector:
    """Finds each square whose red top left pixel can be seen."""

    spec = qf.ComponentSpec("squares")
    call_count: int = 0
    eye_distance: int = 24

    def detect_faces(self, image):
        self.call_count += 1
        eyes = np.array([(8, 12), (8 + self.eye_distance, 12)])
        return [
            qf.Detection((left, top, SIDE, SIDE), eyes + np.array([left, top]))
            for top, left in np.argwhere(image[..., 0] > image[..., 2].astype(int) + 200).tolist()
        ]


@dataclass
class SquareExtractor(qf.DescriptorExtractor):
    spec = qf.ComponentSpec("square-pixels")
    call_count: int = 0

    def align_face(self, image, detection):
        left, top = map(round, detection.bbox[:2])
        return np.pad(image[..., 1], (0, SIDE))[
            top + 1 : top + SIDE : 2, left + 1 : left + SIDE : 2
        ]

    def compute_descriptors(self, crops):
        self.call_count += len(crops)
        return crops.reshape(len(crops), -1) - crops.mean(axis=(1, 2))[:, None]


@cache
def draw_square(person):
    texture = ndimage.gaussian_filter(np.random.default_rng(person).normal(size=(SIDE, SIDE)), 1)
    square = np.dstack([(130 + 130 * texture).clip(20, 240).astype(np.uint8)] * 3)
    square[0, 0] = 255, 0, 0
    return square


def draw_squares(*placements):
    """Return a frame with each (person, left, top) on it, the last in front."""
    frame = np.zeros((*FRAME_SHAPE, 3), np.uint8)
    for person, left, top in placements:
        frame[top : top + SIDE, left : left + SIDE] = draw_square(person)
    return frame


def create_square_gallery(people=range(5)):
    """Return the gallery, its detector and its extractor."""
    detector, extractor = SquareDetector(), SquareExtractor()
    gallery = qf.Gallery(detector=detector, extractors=[extractor])
    for person in people:
        gallery.enroll(draw_squares((person, 50, 30)), f"p{person}")
    detector.call_count = extractor.call_count = 0
    return gallery, detector, extractor
