"""Fit the template that tells crops from scenes, and write imaging/crop_template.py.

Crops are cut from the photos of LFW's other people, with some synthetic faces. Scenes are
synthetic: generated backgrounds and the margins of those photos, some with a small face.
Run: python bench/fit_crop_template.py
"""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from sklearn.linear_model import LogisticRegression

import protocols
from quadface.datasets import make_faces
from quadface.imaging import crop_score

IMAGE_COUNT, ROUND_COUNT, L2_PENALTY = 3000, 5, 1 / 0.3
LFW_EYE_DISTANCE, LFW_FACE_CENTER = 42, (125, 132)


def cut_crop(photo, random, eye_fraction=None):
    """Return the face of an LFW photo in a random frame, pose and illumination."""
    is_exact = eye_fraction is not None
    side = LFW_EYE_DISTANCE / (eye_fraction or math.exp(random.uniform(*np.log([0.17, 0.58]))))
    aspect, stretch = (
        (1, 1) if is_exact else (random.uniform(0.85, 1.05), random.uniform(0.85, 1.25))
    )
    x, y = LFW_FACE_CENTER + random.normal(0, 0 if is_exact else 0.03 * side, 2)
    width, height = side * aspect, side / aspect
    crop = photo.rotate(random.normal(0, 5), Image.Resampling.BILINEAR).crop(
        (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    )
    pixels = np.asarray(crop.resize((round(crop.width * stretch), crop.height)), np.float32)
    if random.random() < 0.3:
        y, x = np.indices(pixels.shape) / side - 0.5
        angle = random.uniform(0, 2 * math.pi)
        ramp = random.uniform(4, 20) * (x * math.cos(angle) + y * math.sin(angle))
        pixels = pixels * (0.05 + 0.95 / (1 + np.exp(ramp)))
    return np.ascontiguousarray(pixels[:, :: random.choice([-1, 1])])


def draw_background(size, random):
    """Return smooth noise, or overlapping rectangles and ellipses (a dead-leaves model)."""
    if random.random() < 0.3:
        noise = random.integers(0, 256, random.integers(3, 40) * np.array([1, 1]), np.uint8)
        return Image.fromarray(noise).resize(size)
    background = Image.new("L", size, int(random.integers(256)))
    draw, rectangle_fraction = ImageDraw.Draw(background), random.random()
    for extent in np.sort(np.exp(random.uniform(-4, -0.7, random.integers(5, 120))))[::-1]:
        center, radii = random.random(2) * size, extent * random.uniform(0.2, 1, 2) * size
        draw_shape = draw.rectangle if random.random() < rectangle_fraction else draw.ellipse
        draw_shape([*(center - radii), *(center + radii)], int(random.integers(256)))
    return background.filter(ImageFilter.GaussianBlur(random.uniform(0, 1.5)))


def compose_scene(photo, random):
    aspect = random.choice([0.75, 0.87, 1, 1.15, 1.33])
    size = round(128 * aspect), round(128 / aspect)
    if random.random() < 0.35:
        left, top, side = (
            int(random.choice([0, 165])),
            random.uniform(0, 165),
            random.uniform(60, 85),
        )
        margin = photo.transpose(int(random.choice([0, 2]))).crop(
            (left, top, left + side, top + side)
        )
        scene = margin.resize(size)
    else:
        scene = draw_background(size, random)
    if random.random() < 0.6:
        margin = random.uniform(0, 65)
        scale = random.uniform(0.06, 0.15) * 128 / LFW_EYE_DISTANCE
        person = photo.crop((margin, margin / 2, 250 - margin, 250 - margin / 2))
        person = person.resize((round(person.width * scale), round(person.height * scale)))
        corner = (np.subtract(size, person.size) / 2 + random.normal(0, 10, 2)).astype(int)
        scene.paste(person, corner.tolist())
    return np.asarray(scene, np.float32)


def compute_windows(pixels, mean_side):
    windows = np.concatenate(list(crop_score.iterate_window_features(pixels, mean_side)))
    return np.rint(windows * 255).astype(np.uint8)


def select_best_windows(window_sets, weights):
    return np.array([windows[(windows @ weights).argmax()] for windows in window_sets]) / 255


def fit_template(photos, random):
    """Alternate between selecting each image's best window and fitting a logistic regression."""
    crops = [compute_windows(cut_crop(photo, random), 0) for photo in photos]
    for seed in range(1, len(photos) // 10):  # Seed 0 is left for the tests.
        size = 96, int(random.integers(64, 136))
        crops.append(compute_windows(make_faces(1, 2, size, seed).images[seed % 2], 0))
    scenes = [compute_windows(compose_scene(photo, random), 1000) for photo in photos]
    # The initial template is the mean central window of exactly framed faces.
    central = [
        list(crop_score.iterate_window_features(cut_crop(photo, random, 0.35), 1000))[2]
        for photo in photos[:300]
    ]
    weights = np.mean([windows[len(windows) // 2] for windows in central], axis=0)
    weights -= np.mean([windows.mean(axis=0) for windows in scenes], axis=0) / 255
    negatives = []
    for _ in range(ROUND_COUNT):
        negatives.append(select_best_windows(scenes, weights))
        features = np.concatenate([select_best_windows(crops, weights), *negatives])
        model = LogisticRegression(alpha=L2_PENALTY, max_iter=500)
        model.fit(features, np.arange(len(features)) < len(crops))
        weights = model.coef_[0].astype(np.float32)
    return weights, model.intercept_[0]


def write_template(weights, bias):
    rows = (" ".join(f"{weight:5.2f}" for weight in row) for row in weights.reshape(-1, 16))
    Path(crop_score.__file__).with_name("crop_template.py").write_text(
        '"""The template of `crop_score`, written by bench/fit_crop_template.py."""\n\n'
        f"TEMPLATE_BIAS = {bias:.2f}\n"
        "# In the order (direction, cell row, cell column).\n"
        f'TEMPLATE_WEIGHTS = """\n{"\n".join(rows)}\n"""\n'
    )


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    paths = [paths[0] for paths in protocols.list_lfw_other_people().values()]
    training_photos = [Image.open(path).convert("L") for path in paths[:IMAGE_COUNT]]
    write_template(*fit_template(training_photos, generator))
