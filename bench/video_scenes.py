"""Synthetic videos, composed from still photos, with the true position of every face.

A head is cut out of an LFW photo, and is moved, scaled, rolled and bent as if it turned. Positions
are x + iy, in frame heights from the frame's centre.
"""

import cmath
import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

FRAME_RATE = 25
# An LFW photo is 250 pixels square, with a face about 95 wide at its centre.
_PHOTO_SIDE, _FACE_WIDTH = 250, 95
_Y, _X = np.mgrid[:_PHOTO_SIDE, :_PHOTO_SIDE].astype(np.float32) - _PHOTO_SIDE / 2
_ALPHA = np.clip(8 * (1 - np.hypot(_X / 72, (_Y + 5) / 92)), 0, 1)
_DEPTH = np.exp(-((_X / 40) ** 2) - (_Y / 65) ** 2)


class Actor(NamedTuple):
    """One appearance of one person. `label` is None for a stranger."""

    photo: str
    label: str | None
    start: float
    end: float
    # From the fraction of the appearance that has passed to (position, face width).
    path: Callable[[float], tuple[complex, float]]
    fade_seconds: float = 0


class Scene(NamedTuple):
    seconds: float
    # Later actors are in front.
    actors: list[Actor]
    # The times at which the background changes.
    cuts: tuple[float, ...] = ()
    has_camera_motion: bool = False
    has_pillar: bool = False


class TrueFace(NamedTuple):
    actor_index: int
    label: str | None
    center: complex
    width: float
    visible_fraction: float


def move_linearly(start, end, start_width, end_width=None):
    widths = start_width, end_width or start_width
    return lambda t: (start + (end - start) * t, float(np.interp(t, (0, 1), widths)))


def build_scenes(take_enrolled, take_stranger):
    """Return scenes by name. Each argument returns the (photo, label) of another person."""

    def enrolled(start, end, *path, **options):
        return Actor(*take_enrolled(), start, end, move_linearly(*path), **options)

    def stranger(start, end, *path, **options):
        return Actor(*take_stranger(), start, end, move_linearly(*path), **options)

    return {
        "one person": Scene(8, [enrolled(0, 8, -0.3, 0.2 + 0.05j, 0.14, 0.4)]),
        "mostly empty": Scene(8, [enrolled(3.1, 6, -1.0, 1.0, 0.2)]),
        "cuts": Scene(
            8,
            [
                (stranger if index % 3 == 1 else enrolled)(start, start + 1.6, 0, 0, 0.25)
                for index, start in enumerate(np.arange(0, 8, 1.6))
            ],
            (3.2, 6.4),
        ),
        "dissolves": Scene(
            8,
            [
                enrolled(0, 3, 0, 0, 0.25),
                stranger(2, 6, 0, 0, 0.25, fade_seconds=1),
                enrolled(5, 8, 0, 0, 0.25, fade_seconds=1),
            ],
        ),
        "crossings": Scene(
            8,
            [
                enrolled(0, 4, -0.5, 0.5, 0.2),
                enrolled(0, 4, 0.5, -0.5, 0.21),
                enrolled(4, 8, -0.1, 0.1, 0.2),
                stranger(4, 8, 1.0, -0.6, 0.21),
            ],
        ),
        "occlusion": Scene(
            8,
            [
                enrolled(0, 5, -0.9 - 0.2j, 0.9 - 0.2j, 0.16),
                enrolled(2.3, 8, 0.9 + 0.2j, -0.9 + 0.2j, 0.12, 0.22),
            ],
            has_pillar=True,
        ),
        "group, camera motion": Scene(
            8,
            [
                (stranger if index == 2 else enrolled)(0, 8, position, position + 0.05, width)
                for index, (position, width) in enumerate(
                    [
                        (-0.4 - 0.2j, 0.1),
                        (0.3 - 0.22j, 0.13),
                        (-0.2 + 0.2j, 0.17),
                        (0.3 + 0.2j, 0.2),
                    ]
                )
            ],
            has_camera_motion=True,
        ),
    }


@cache
def _draw_background(height, width, seed):
    random = np.random.default_rng(seed)
    layers = (
        strength * cv2.resize(random.normal(size=(cells, cells, 3)), (width, height), None, 0, 0, 2)
        for cells, strength in ((4, 30), (14, 15), (60, 6))
    )
    return np.clip(120 + sum(layers), 0, 255).astype(np.uint8)


def _draw_actor(frame, photo, center, width, phase, opacity):
    """Blend the head into `frame`."""
    yaw, pitch = 14 * math.sin(1.7 * phase), 6 * math.sin(2.3 * phase)
    bent = cv2.remap(photo, _X + 125 - yaw * _DEPTH, _Y + 125 - pitch * _DEPTH, cv2.INTER_LINEAR)
    step = cmath.rect(width / _FACE_WIDTH, 0.15 * math.sin(1.1 * phase))
    if abs(step) < 1:
        bent = cv2.GaussianBlur(bent, None, 0.4 / abs(step))
    left, top = (max(0, round(value - 1.1 * width)) for value in (center.real, center.imag))
    window = frame[top : top + round(2.2 * width), left : left + round(2.2 * width)]
    if window.size:
        origin = center - complex(left, top) - step * (125 + 125j)
        matrix = np.array(
            [[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]]
        )
        head, alpha = (cv2.warpAffine(i, matrix, window.shape[1::-1]) for i in (bent, _ALPHA))
        window[...] = cv2.blendLinear(head, window, opacity * alpha, 1 - opacity * alpha)


def _measure_visibility(center, width, shape, pillar, front_heads):
    """Return the fraction of a grid of points on the face that nothing covers."""
    grid = np.linspace(-0.4, 0.4, 9)
    points = center + width * (grid + 1j * grid[:, None])
    is_inside = (abs(points.real / shape[1] - 0.5) < 0.5) & (
        abs(points.imag / shape[0] - 0.5) < 0.5
    )
    visibility = 1.0 * (is_inside & ~((pillar[0] <= points.real) & (points.real < pillar[1])))
    for other_center, other_width, opacity in front_heads:
        offsets = (points - other_center) / other_width
        visibility *= 1 - opacity * (np.hypot(offsets.real / 0.71, offsets.imag / 0.9) < 1)
    return float(visibility.mean())


def render_scene(scene, shape, frame_rate=FRAME_RATE):
    """Yield each BGR frame, with sensor noise, and its list of TrueFace."""
    (height, width), read_photo = shape, cache(lambda path: cv2.imread(str(path)))
    margin, random = height // 8, np.random.default_rng(0)
    noise = random.normal(0, 2, (height + 64, width, 3)).round().astype(np.int16)
    pillar = (
        (round(0.46 * width), round(0.46 * width + 0.2 * height)) if scene.has_pillar else (0, 0)
    )
    for index in range(round(scene.seconds * frame_rate)):
        now = (index + 0.01) / frame_rate
        shake = scene.has_camera_motion * complex(math.sin(1.9 * now), 0.5 * math.sin(3.1 * now))
        left, top = round(margin * (1 - shake.real)), round(margin * (1 - shake.imag))
        shot = sum(now >= cut for cut in scene.cuts)
        background = _draw_background(height + 2 * margin, width + 2 * margin, shot)
        frame, heads = background[top : top + height, left : left + width].copy(), {}
        for number, actor in enumerate(scene.actors):
            if actor.start <= now < actor.end:
                position, size = actor.path((now - actor.start) / (actor.end - actor.start))
                center = complex(width, height) / 2 + position * height + margin * shake
                opacity = (
                    min(1, (now - actor.start) / actor.fade_seconds) if actor.fade_seconds else 1
                )
                _draw_actor(frame, read_photo(actor.photo), center, size * height, now, opacity)
                heads[number] = center, size * height, opacity
        frame[:, slice(*pillar)] = 70
        if scene.has_camera_motion:
            blur_length = 1 + 2 * round(height / 160 * math.cos(1.9 * now) ** 4)
            gain = 0.8 + 0.3 * math.sin(0.9 * now) - 0.25 * (now % 4 > 3)
            frame = cv2.convertScaleAbs(cv2.blur(frame, (blur_length, 1)), None, gain)
        offset, truths = random.integers(64), []
        for number, (center, size, opacity) in heads.items():
            front_heads = [head for other, head in heads.items() if other > number]
            visibility = opacity * _measure_visibility(center, size, shape, pillar, front_heads)
            truths.append(TrueFace(number, scene.actors[number].label, center, size, visibility))
        yield cv2.add(frame, noise[offset : offset + height], dtype=cv2.CV_8U), truths


def write_scene(scene, shape, path):
    """Compress the scene to an MPEG-4 file, and return each frame's list of TrueFace."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), FRAME_RATE, shape[::-1])
    truths = []
    for frame, faces in render_scene(scene, shape):
        writer.write(frame)
        truths.append(faces)
    writer.release()
    return truths
