"""The benchmark sets under $QUADFACE_DATA, their splits, and disturbed copies of them."""

import csv
import os
import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np


class DatasetNotFoundError(Exception):
    """A data set is not under $QUADFACE_DATA."""


class IdentityTask(NamedTuple):
    gallery: np.ndarray
    gallery_labels: np.ndarray
    probes: np.ndarray
    probe_labels: np.ndarray


class AttributeTask(NamedTuple):
    images: np.ndarray
    labels: np.ndarray
    subjects: np.ndarray

    @property
    def folds(self):
        return (self.subjects - 1) % 10


class VerificationTask(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    is_match: np.ndarray
    folds: np.ndarray


def find_dataset_path(name):
    path = Path(os.environ.get("QUADFACE_DATA", ""), name)
    if "QUADFACE_DATA" not in os.environ or not path.exists():
        raise DatasetNotFoundError(f"$QUADFACE_DATA/{name} is absent")
    return path


def read_gray_images(paths):
    return np.array([cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths])


def resize_images(images, height, width):
    return np.array([cv2.resize(i, (width, height), interpolation=cv2.INTER_AREA) for i in images])


def equalize_images(images):
    return np.array([cv2.equalizeHist(image) for image in images])


def list_fei_files(suffix):
    paths = {path.name: path for path in find_dataset_path("fei").rglob(f"*.{suffix}")}
    return [
        paths[f"{person}{expression}.{suffix}"] for person in range(1, 201) for expression in "ab"
    ]


@cache
def load_fei_photos():
    return read_gray_images(list_fei_files("jpg"))


@cache
def load_fei_eyes():
    points = np.array([np.loadtxt(path, skiprows=3, max_rows=46) for path in list_fei_files("pts")])
    return np.stack([points[:, 9:13].mean(axis=1), points[:, 13:17].mean(axis=1)], axis=1)


@cache
def load_fei_crops():
    return equalize_images(resize_images(load_fei_photos()[:, 50:252, 25:227], 128, 128))


@cache
def load_orl_images():
    return read_gray_images(
        find_dataset_path("orl") / f"s{person}/{photo}.pgm"
        for person in range(1, 41)
        for photo in range(1, 11)
    )


def load_fei_attribute(name, images=None):
    subjects = np.repeat(np.arange(1, 201), 2)
    if name == "expression":
        labels = np.tile(["neutral", "smiling"], 200)
    else:
        with find_dataset_path("fei-gender.csv").open() as file:
            gender = {int(row["subject"]): row["gender"] for row in csv.DictReader(file)}
        labels = np.array([gender[subject] for subject in subjects])
    return AttributeTask(load_fei_crops() if images is None else images, labels, subjects)


def split_gallery_and_probes(images, people, in_gallery):
    return IdentityTask(
        images[in_gallery], people[in_gallery], images[~in_gallery], people[~in_gallery]
    )


def load_fei_identity(images=None):
    return split_gallery_and_probes(
        load_fei_crops() if images is None else images, np.arange(400) // 2, np.arange(400) % 2 == 0
    )


def load_orl_identity(images=None, gallery=(1, 2)):
    return split_gallery_and_probes(
        load_orl_images() if images is None else images,
        np.arange(400) // 10,
        np.isin(np.arange(400) % 10 + 1, gallery),
    )


def load_orl_imbalanced():
    """Every eighth person has seven gallery photos and the others one; all have three probes."""
    people, photo = np.divmod(np.arange(400), 10)
    in_gallery = photo < np.where(people % 8 == 0, 7, 1)
    used = in_gallery | (photo >= 7)
    return split_gallery_and_probes(load_orl_images()[used], people[used], in_gallery[used])


@cache
def load_yale_identity():
    pattern = re.compile(r"yaleB(\d+)_P00A(.\d+)E(.\d+)\.pgm")
    paths = sorted(
        path for path in find_dataset_path("yale-b").rglob("*.pgm") if pattern.fullmatch(path.name)
    )
    person, azimuth, elevation = np.array(
        [pattern.fullmatch(path.name).groups() for path in paths], int
    ).T
    return split_gallery_and_probes(
        resize_images(read_gray_images(paths), 96, 84),
        person,
        (abs(azimuth) <= 10) & (abs(elevation) <= 10),
    )


@cache
def list_lfw_photos():
    """Return each person's photo paths, with people and photos sorted by name."""
    photos = defaultdict(list)
    for path in find_dataset_path("lfw").glob("*/*.jpg"):
        photos[path.parent.name].append(path)
    return {person: sorted(photos[person]) for person in sorted(photos)}


def split_lfw_people(photos, gallery_count=5, max_count=10):
    """Return an IdentityTask of paths: each person's first `gallery_count` photos are enrolled."""
    rows = [
        (path, person, index < gallery_count)
        for person, paths in photos.items()
        for index, path in enumerate(paths[:max_count])
    ]
    return split_gallery_and_probes(*map(np.array, zip(*rows, strict=True)))


def list_lfw_identity():
    """Return the paths of the 158 people with 10 photos or more: 5 in the gallery, 5 probes."""
    return split_lfw_people(
        {person: paths for person, paths in list_lfw_photos().items() if len(paths) >= 10}
    )


def list_lfw_strangers():
    """Return the paths of the first 1,000 people with one photo."""
    return [paths[0] for paths in list_lfw_photos().values() if len(paths) == 1][:1000]


def list_lfw_other_people():
    """Return the paths, by person, of everyone outside the identity and strangers protocols.

    Built-in thresholds and weights are fitted on these people only.
    """
    strangers = set(list_lfw_strangers())
    return {
        person: paths
        for person, paths in list_lfw_photos().items()
        if len(paths) < 10 and paths[0] not in strangers
    }


def list_lfw_development_identity(gallery_count=5):
    """Return the paths of the other people who have more than `gallery_count` photos."""
    photos = list_lfw_other_people()
    return split_lfw_people(
        {person: paths for person, paths in photos.items() if len(paths) > gallery_count},
        gallery_count,
    )


def list_lfw_pairs():
    """Return the paths of the 6,000 pairs, in ten folds."""
    photos, rows = list_lfw_photos(), []
    for index, line in enumerate(find_dataset_path("lfw-pairs.txt").read_text().splitlines()[1:]):
        fields = line.split()
        if is_match := len(fields) == 3:
            fields.insert(2, fields[0])
        first, second = (photos[fields[i]][int(fields[i + 1]) - 1] for i in (0, 2))
        rows.append((first, second, is_match, index // 600))
    return VerificationTask(*map(np.array, zip(*rows, strict=True)))


def transform_probes(task, transform):
    return task._replace(probes=transform(task.probes))


def apply_random_similarity(images, degrees=5, scale=0.05, shift=0.05, seed=0):
    """Rotate, scale and translate each image at random, replicating its edges."""
    random, (height, width) = np.random.default_rng(seed), images.shape[1:]
    out = np.empty_like(images)
    for image, result in zip(images, out, strict=True):
        matrix = cv2.getRotationMatrix2D(
            (width / 2, height / 2),
            random.uniform(-degrees, degrees),
            1 + random.uniform(-scale, scale),
        )
        matrix[:, 2] += random.uniform(-shift, shift, 2) * (width, height)
        result[...] = cv2.warpAffine(
            image, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE
        )
    return out


def apply_side_illumination(images, seed=0):
    """Multiply each image by a synthetic horizontal illumination gradient and add noise."""
    random = np.random.default_rng(seed)
    steepness = random.choice([-1, 1], (len(images), 1, 1)) * random.uniform(
        2, 8, (len(images), 1, 1)
    )
    x_offsets = np.linspace(-1, 1, images.shape[2]) - random.uniform(-0.2, 0.2, (len(images), 1, 1))
    light = 0.15 + 0.95 / (1 + np.exp(steepness * x_offsets))
    return np.clip(images * light + random.normal(0, 2, images.shape), 0, 255).astype(np.uint8)


def add_random_background(images, margin=0.2, shift=0.04, seed=0):
    """Paste each image near the centre of its own synthetic, cluttered background."""
    random, (height, width) = np.random.default_rng(seed), images.shape[1:]
    size = int(width * (1 + 2 * margin)), int(height * (1 + 2 * margin))
    out = []
    for image in images:
        scene = random.uniform(60, 180) + sum(
            strength
            * cv2.resize(random.normal(size=(cells, cells)), size, interpolation=cv2.INTER_CUBIC)
            for cells, strength in ((4, 40), (12, 20), (40, 8))
        )
        top, left = ((margin + random.uniform(-shift, shift, 2)) * (height, width)).astype(int)
        scene[top : top + height, left : left + width] = image
        out.append(np.clip(scene, 0, 255).astype(np.uint8))
    return np.array(out)


def augment_to_count(faces, count):
    """Return `count` distinct images: random similarity transforms of `faces`."""
    seeds = range(-(-count // len(faces)))
    return np.concatenate([apply_random_similarity(faces, 8, 0.08, 0.06, seed) for seed in seeds])[
        :count
    ]
