"""Rejection of scenes among images that would be resized without locating a face."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..imaging.featureless import is_featureless
from ..support.arguments import Shape
from .entries import Entry
from .images import UnusableImageError, read_image
from .preprocessing import DETECT_OPTION, MAX_CROP_SIDE, InspectedEntry
lazy from ..imaging.crop_score import compute_crop_score

_MAX_STRETCH = 1.4
# The geometric mean of the sides up to which an image is too small to be a camera's frame.
_MAX_UNCHECKED_SIDE = 128
_MIN_THUMBNAIL_SIDE = 64
_MAX_SAMPLE_COUNT = 12
# Sampling stops at this total score, so a set of crops costs about two scores.
_SUFFICIENT_TOTAL_SCORE = 8
# Under 1% of the crops of LFW's other people score below this; scenes average -5.
_MIN_MEAN_SCORE = -2.5
# Most crops are small, so small images are scenes only if their total score is also below this.
_MAX_SMALL_SIDE, _MIN_SMALL_TOTAL_SCORE = 256, -12


def check_crops(items: Sequence[InspectedEntry], size: Shape, model_size: Shape | None) -> None:
    """Raise ValueError if any of `items`, which will be resized to `size`, is evidently a scene.

    Every image is judged by its shape. Images of similar shapes are then judged together by the
    content of a sample, so one unusual face in a set of crops is no error.
    """
    entries_by_shape: dict[Shape, list[Entry]] = defaultdict(list)
    for entry, shape, *_ in items:
        entries_by_shape[shape].append(entry)
    groups: dict[tuple[int, bool], list[tuple[Entry, Shape]]] = defaultdict(list)
    for shape, entries in entries_by_shape.items():
        height, width = shape
        stretch = height / width * size[1] / size[0]
        if max(shape) > MAX_CROP_SIDE or max(stretch, 1 / stretch) > _MAX_STRETCH:
            raise _build_scene_error(entries[0], shape, size)
        # A model's own size was accepted or declared when the model was made.
        if (side := math.sqrt(height * width)) > _MAX_UNCHECKED_SIDE and shape != model_size:
            octave, is_landscape = math.ceil(math.log2(side)), width > 1.2 * height
            groups[octave, is_landscape] += [(entry, shape) for entry in entries]
    for (octave, _), group in groups.items():
        scores: dict[int, float] = {}
        for index, score in _iterate_sample_scores(group):
            scores[index] = score
            if sum(scores.values()) >= _SUFFICIENT_TOTAL_SCORE:
                break
        limit = _MIN_MEAN_SCORE * len(scores)
        if 2**octave <= _MAX_SMALL_SIDE:
            limit = min(limit, _MIN_SMALL_TOTAL_SCORE)
        if sum(scores.values()) < limit:
            raise _build_scene_error(*group[min(scores, key=scores.__getitem__)], size)


def _iterate_sample_scores(group: list[tuple[Entry, Shape]]) -> Iterator[tuple[int, float]]:
    """Yield the indices and crop scores of a sample whose every prefix spans `group`."""
    golden_ratio = (1 + math.sqrt(5)) / 2
    sample = dict.fromkeys(
        int(len(group) * (step * golden_ratio % 1)) for step in range(4 * _MAX_SAMPLE_COUNT)
    )
    for index in list(sample)[:_MAX_SAMPLE_COUNT]:
        entry, shape = group[index]
        with suppress(UnusableImageError):  # It is reported when it is loaded.
            pixels = read_image(entry.source, min(shape) / _MIN_THUMBNAIL_SIDE, gray=True).pixels
            # A blank frame is no scene: models reject it themselves.
            if not is_featureless(pixels)[0]:
                yield index, compute_crop_score(pixels, math.sqrt(math.prod(shape)))


def _build_scene_error(entry: Entry, shape: Shape, size: Shape) -> ValueError:
    return ValueError(
        f"{str(entry.path)!r}, {shape[0]} high and {shape[1]} wide, looks like a whole scene, not "
        f"a crop of one face: pass {DETECT_OPTION}, or give the eye positions in a CSV. If all "
        f"are crops of one face, say so with size={size} (--size {size[0]}x{size[1]})"
    )
