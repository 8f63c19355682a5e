"""Detection of eye coordinates that are in percent or in fractions instead of pixels."""

import re
from contextlib import suppress

import numpy as np

from .entries import Entry
from .images import UnusableImageError, read_image_header

_MAX_SAMPLED_IMAGES = 16
# In a narrower image, percentages and pixels are nearly the same positions.
_MIN_IMAGE_WIDTH = 110
# Percentages that are read as pixels move the face to the left of this fraction of the width.
_MAX_MISREAD_CENTER = 0.42


def check_eye_units(entries: list[Entry], headings: list[str]) -> None:
    """Raise ValueError unless the eyes of `entries`, under these column headings, are in pixels."""
    units = " ".join(headings).casefold()
    eyes = np.array([entry.eyes for entry in entries])
    if not entries or re.search("px|pixel", units):
        return
    if eyes.max() <= 1:
        unit = "fractions"
    elif re.search("%|percent|pct", units) or (eyes.max() <= 100 and _are_percentages(entries)):
        unit = "percent"
    else:
        return
    raise ValueError(
        f"the eye positions, such as {entries[0].eyes}, appear to be in {unit} of the image size: "
        f"give them in pixels. If they are pixels, say so with headings like '{headings[0]} (px)'"
    )


def _are_percentages(entries: list[Entry]) -> bool:
    votes = []
    for entry in entries[:: -(-len(entries) // _MAX_SAMPLED_IMAGES)]:
        with suppress(UnusableImageError):
            width = read_image_header(entry.source).shape[1]
            center = np.array(entry.eyes)[:, 0].mean()
            votes.append(width > _MIN_IMAGE_WIDTH and center < _MAX_MISREAD_CENTER * width)
    return 2 * sum(votes) > len(votes)
