"""The chunks of a PNG and the segments of a JPEG, for what Pillow does not expose or tolerate."""

import struct
from collections.abc import Iterator
from typing import IO

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
JPEG_SIGNATURE = b"\xff\xd8\xff"
_PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"sBIT", b"IDAT", b"IEND")
_PNG_ORIENTATION_CHUNKS = (b"eXIf", b"tEXt", b"zTXt", b"iTXt")
_JPEG_ADOBE_MARKER = 0xEE  # It declares the colour transform.
_JPEG_START_OF_SCAN = 0xDA


def _iterate_png_chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Yield each chunk's type and length, with `file` positioned at the chunk's data."""
    position = file.seek(len(PNG_SIGNATURE))
    while len(header := file.read(8)) == 8:
        length, chunk_type = struct.unpack(">I4s", header)
        yield chunk_type, length
        if chunk_type == b"IEND":
            return
        position = file.seek(position + length + 12)


def has_trailing_png_metadata(file: IO[bytes]) -> bool:
    """Return whether a chunk after the pixel data could record an orientation."""
    after_pixels = False
    for chunk_type, _ in _iterate_png_chunks(file):
        after_pixels |= chunk_type == b"IDAT"
        if after_pixels and chunk_type in _PNG_ORIENTATION_CHUNKS:
            return True
    return False


def read_png_significant_bits(file: IO[bytes]) -> int | None:
    """Return the bit depth that the sBIT chunk declares for the first channel."""
    for chunk_type, length in _iterate_png_chunks(file):
        if chunk_type == b"sBIT" and length:
            return int.from_bytes(file.read(1)) or None
    return None


def strip_png_metadata(file: IO[bytes]) -> tuple[bytes, bytes | None]:
    """Return the PNG with only the chunks that determine its pixels, and its EXIF block."""
    parts, exif = [PNG_SIGNATURE], None
    file_size = file.seek(0, 2)
    for chunk_type, length in _iterate_png_chunks(file):
        if chunk_type == b"eXIf":
            exif = file.read(min(length, file_size))
        elif chunk_type in _PNG_PIXEL_CHUNKS:
            parts += [
                struct.pack(">I4s", length, chunk_type),
                file.read(min(length + 4, file_size)),
            ]
    return b"".join(parts), exif


def strip_jpeg_metadata(file: IO[bytes]) -> tuple[bytes, bytes | None]:
    """Return the JPEG without its application segments, and its EXIF block."""
    file.seek(0)
    data = file.read()
    parts, exif, position = [data[:2]], None, 2
    while position + 4 <= len(data) and data[position] == 0xFF:
        marker = data[position + 1]
        if marker == _JPEG_START_OF_SCAN:
            break
        end = position + 2 + int.from_bytes(data[position + 2 : position + 4])
        if data.startswith(b"Exif\0\0", position + 4):
            exif = exif or data[position + 4 : end]
        elif not 0xE0 <= marker <= 0xEF or marker == _JPEG_ADOBE_MARKER:
            parts.append(data[position:end])
        position = end
    return b"".join([*parts, data[position:]]), exif
