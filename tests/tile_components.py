"""A detector and an extractor for rows of random tiles, to test galleries without weights."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

import quadface as qf
from quadface.descriptors.multiscale_lbp import MultiScaleLbpExtractor

SIDE = 32


@dataclass
class TileDetector:
    spec = qf.ComponentSpec("tiles")

    def detect_faces(self, image):
        return [
            qf.Detection((left, 0, SIDE, SIDE), [(left + 8, 10), (left + 24, 10)])
            for left in range(0, image.shape[1], SIDE)
            if image[:, left : left + SIDE].any()
        ]


class TileExtractor(qf.DescriptorExtractor):
    spec = qf.ComponentSpec("tile-pixels")

    def align_face(self, image, detection):
        left = int(detection.bbox[0])
        return image[:SIDE:2, left : left + SIDE : 4]

    def compute_descriptors(self, crops):
        return crops.reshape(len(crops), -1) - 128.0


def draw_tiles(*people, photo=0):
    """Return one tile for each person, with noise that depends on `photo`, then a blank one."""
    tiles = [
        np.random.default_rng(person).normal(128, 40, (SIDE, SIDE))
        + np.random.default_rng([person, photo, index, 1]).normal(0, 15, (SIDE, SIDE))
        for index, person in enumerate(people)
    ]
    return np.hstack([*tiles, np.zeros((SIDE, SIDE))]).clip(0, 255).astype(np.uint8)


def write_tiles(path, *people, photo=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(draw_tiles(*people, photo=photo)).save(path, "PNG")
    return path


def open_gallery(path=None, **options):
    extractors = [TileExtractor(), MultiScaleLbpExtractor()]
    return qf.Gallery(path, **{"detector": TileDetector(), "extractors": extractors} | options)


def enroll_people(gallery, people, photo_count=2):
    pairs = [(person, photo) for person in people for photo in range(photo_count)]
    images = [draw_tiles(person, photo=photo) for person, photo in pairs]
    return gallery.enroll(images, [f"p{person}" for person, _ in pairs])


def identify_labels(gallery, *people):
    return [face.label for face in gallery.identify(draw_tiles(*people, photo=99))]
