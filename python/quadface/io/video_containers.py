"""What a video's container declares and OpenCV does not report: its length, and mirroring.

FFmpeg ends a truncated file as it ends a complete one, so the declared sizes are checked here.
"""

import os
import re
import struct
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

_SIGNATURE_LENGTH = 512
_MATROSKA_PARENT_IDS = (b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75")  # Segment and Cluster


class Container(NamedTuple):
    """The findings about one file. The default is that nothing is known."""

    is_truncated: bool = False
    # The video track's duration after edits. Other containers give only that of the longest track.
    duration_seconds: float | None = None
    # (a, b, c, d): the stored point (x, y) is displayed at (a x + c y, b x + d y).
    display_matrix: tuple[int, int, int, int] | None = None


def inspect_container(file: IO[bytes]) -> Container | None:
    """Return None unless the file has a video's signature.

    FFmpeg also reads playlists and session descriptions, and would open the addresses in them.
    """
    size = file.seek(0, os.SEEK_END)
    prefix = _read_at(file, 0, _SIGNATURE_LENGTH)
    try:
        for signature, inspect in _INSPECTORS:
            if re.match(signature, prefix, re.DOTALL):
                return inspect(file, size)
        return None
    except struct.error:
        return Container(is_truncated=True)
    finally:
        file.seek(0)


def _read_at(file: IO[bytes], offset: int, length: int) -> bytes:
    file.seek(offset)
    return file.read(length)


def _iterate_boxes(file: IO[bytes], start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Yield the type of each ISO media box, and the start and end of its content."""
    while start + 8 <= end:
        header = _read_at(file, start, 16)
        (length, kind), header_length = struct.unpack_from(">I4s", header), 8
        if length == 1:
            length, header_length = struct.unpack_from(">Q", header, 8)[0], 16
        if length < header_length:  # Zero means that the box extends to the end.
            return
        yield kind, start + header_length, start + length
        start += length


def _inspect_mp4(file: IO[bytes], size: int) -> Container:
    container = Container()
    for kind, start, end in _iterate_boxes(file, 0, size):
        # Some cameras append a trailer that is not a box.
        if end > size and kind in (b"mdat", b"moof", b"moov"):
            return container._replace(is_truncated=True)
        if kind == b"moov":
            container = _inspect_movie_box(file, start, end)
    return container


def _inspect_movie_box(file: IO[bytes], start: int, end: int) -> Container:
    timescale = 0
    for kind, box_start, box_end in _iterate_boxes(file, start, end):
        if kind == b"mvhd":
            header = _read_at(file, box_start, 24)
            (timescale,) = struct.unpack_from(">20xI" if header[:1] == b"\1" else ">12xI", header)
        elif kind == b"trak":
            header = _read_at(file, box_start + 8, 96)  # tkhd is the first child.
            layout = ">28xQ16x2i4x2i16xI" if header[:1] == b"\1" else ">20xI16x2i4x2i16xI"
            duration, a, b, c, d, width = struct.unpack_from(layout, header)
            if width and _read_at(file, box_start + 4, 4) == b"tkhd" and box_end <= end:
                is_known = timescale and duration not in (0, 2**32 - 1, 2**64 - 1)
                return Container(False, duration / timescale if is_known else None, (a, b, c, d))
    return Container()


def _inspect_avi(file: IO[bytes], size: int) -> Container:
    # A file over 1 GB is a series of RIFF chunks.
    offset = 0
    while _read_at(file, offset, 4) == b"RIFF":
        (length,) = struct.unpack("<I", file.read(4))
        if length == 2**32 - 1:  # It was written to a pipe, or never closed.
            break
        offset += 8 + length + length % 2
    return Container(offset > size + 1)


def _inspect_matroska(file: IO[bytes], size: int) -> Container:
    offset = 0
    while offset < size:
        header = _read_at(file, offset, 12).ljust(12, b"\x80")
        id_length = 9 - header[0].bit_length()
        if id_length > 4 or header[id_length] == 0:
            break
        size_length = 9 - header[id_length].bit_length()
        mask = 2 ** (7 * size_length) - 1
        length = int.from_bytes(header[id_length : id_length + size_length]) & mask
        offset += id_length + size_length
        # A live recording leaves these sizes unknown, and then their children are followed.
        if length != mask or header[:id_length] not in _MATROSKA_PARENT_IDS:
            offset += length
            if header[:id_length] == _MATROSKA_PARENT_IDS[0]:
                break
    return Container(offset > size)


def _inspect_flv(file: IO[bytes], size: int) -> Container:
    # Each tag is followed by its length.
    length = int.from_bytes(_read_at(file, size - 4, 4))
    is_last_tag = 11 <= length <= size - 4 and (
        int.from_bytes(_read_at(file, size - 3 - length, 3)) == length - 11
    )
    return Container(not is_last_tag)


def _inspect_asf(file: IO[bytes], size: int) -> Container:
    (header_length,) = struct.unpack("<Q", _read_at(file, 16, 8))
    (data_length,) = struct.unpack("<Q", _read_at(file, min(header_length, size) + 16, 8))
    return Container(header_length + data_length > size)


_INSPECTORS: tuple[tuple[bytes, Callable[[IO[bytes], int], Container]], ...] = (
    (rb"\0...(?:ftyp|moov|mdat|wide|free|skip|styp)|....mdat", _inspect_mp4),
    (rb"RIFF....AVI", _inspect_avi),
    (rb"\x1a\x45\xdf\xa3", _inspect_matroska),
    (rb"FLV\x01", _inspect_flv),
    (rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11", _inspect_asf),
    (rb"GIF8[79]a", lambda file, size: Container(b";" not in _read_at(file, size - 2, 2))),
    # MPEG transport streams have packets of a fixed size.
    (rb"G.{187}G.{187}G", lambda _, size: Container(size % 188 != 0)),
    (rb"....G.{191}G.{191}G", lambda _, size: Container(size % 192 != 0)),
    # MPEG program and elementary streams, Ogg, Y4M, IVF, MXF, DV, Motion JPEG and animated PNG.
    (
        rb"\0{2,3}\x01|OggS|YUV4MPEG2|DKIF|\x06\x0e\x2b\x34|\x1f\x07\x00|\xff\xd8\xff|\x89PNG",
        lambda _, __: Container(),
    ),
)
