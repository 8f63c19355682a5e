"""Writing image files for the tests of loading."""

import io

import numpy as np
from PIL import ExifTags, Image


def _convert_to_pillow(image):
    return Image.fromarray(image) if isinstance(image, np.ndarray) else image


def write_image(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    _convert_to_pillow(image).save(path, **options)
    return path


def encode_image(image, image_format, **options):
    _convert_to_pillow(image).save(file := io.BytesIO(), image_format, **options)
    return file.getvalue()


def create_exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def get_skip_reasons(result):
    return {path.name: reason for path, reason in result.skipped}
