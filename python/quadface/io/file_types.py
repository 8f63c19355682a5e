"""File types by suffix and by signature. Nothing here depends on the system's MIME database."""

import re
from pathlib import Path

SQLITE_HEADER = b"SQLite format 3\0"
SUPPORTED_FORMATS = "JPEG, PNG, PGM, GIF, BMP, TIFF, WebP, AVIF or HEIC"
SIGNATURE_BYTES = 1024

IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".pgm", ".ppm", ".pbm", ".pnm", ".gif", ".bmp"),
    *(".tif", ".tiff", ".webp", ".avif", ".heic", ".heif"),
}
_TEXT_IMAGE_SUFFIXES = {".eps", ".svg", ".xbm", ".xpm"}
# Most camera raw files have a TIFF signature, and Pillow would decode their thumbnail.
RAW_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw"}
_DOCUMENT_SUFFIXES = {
    *(".doc", ".docx", ".numbers", ".ods", ".odt", ".pdf", ".ppt", ".pptx", ".xls", ".xlsx"),
    *(".aae", ".csv", ".html", ".ini", ".json", ".log", ".md", ".tsv", ".txt", ".xml", ".xmp"),
    *(".db", ".dll", ".exe", ".lnk", ".lock", ".py", ".pyc", ".so"),
    *(".qf", ".qfdb", ".qfdb-journal", ".qfdb-shm", ".qfdb-wal"),
}
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_SUPPORTED_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|P[1-6]\s|GIF8[79]a|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP"
    rb"|.{4}ftypavi[fs]",
    re.DOTALL,
)
HEIF_SIGNATURE = re.compile(rb".{4}ftyp(hei[cxms]|hev[cxms]|m[is]f1)", re.DOTALL)

_LOAD_ARRAY = "load the array in Python and pass it to load_faces"
_CONVERT = "convert it to JPEG or PNG"
_OTHER_SIGNATURES = (
    (rb"\x93NUMPY", f"a NumPy .npy file, not an image: {_LOAD_ARRAY}"),
    (rb"PK\x03\x04.{26}[^\0]{1,99}\.npy", f"a NumPy .npz file, not an image: {_LOAD_ARRAY}"),
    (rb"MATLAB \d", f"a MATLAB .mat file, not an image: {_LOAD_ARRAY} (see scipy.io.loadmat)"),
    (rb"\x89HDF", f"an HDF5 file, not an image: {_LOAD_ARRAY}"),
    (rb"PAR1", f"a Parquet file, not an image: {_LOAD_ARRAY}"),
    (rb"\x80[\x02-\x05]", f"a Python pickle, not an image: {_LOAD_ARRAY}"),
    (rb"PK[\x03\x05]", "a zip archive, not an image: extract it and pass the directory"),
    (
        rb"\x1f\x8b|BZh|\xfd7zXZ|7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd|.{257}ustar",
        "a compressed file or tar archive, not an image: extract it and pass the directory",
    ),
    (
        rb'SQLite format 3|.{4}\0{4}\{"',
        "a gallery, database or model file, not an image: check the order of the arguments",
    ),
    (rb"%PDF", "a PDF document, not an image: export its images as JPEG or PNG"),
    (rb"\xff\x0a|\0\0\0\x0cJXL ", f"a JPEG XL image, which is an unsupported format: {_CONVERT}"),
    (
        rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
        f"a JPEG 2000 image, which is an unsupported format: {_CONVERT}",
    ),
    (rb"8BPS", f"a Photoshop document, which is an unsupported format: {_CONVERT}"),
    (rb".{128}DICM", f"a DICOM file, which is an unsupported format: {_CONVERT}"),
    (rb".*<svg", f"an SVG drawing, which is an unsupported format: {_CONVERT}"),
    (
        rb".{4}(ftyp|moov|mdat)|RIFF.{4}AVI |\x1a\x45\xdf\xa3",
        "a video, not an image: pass it to track_faces, or export its frames",
    ),
    (
        rb"version https://git-lfs",
        "a Git LFS pointer, not an image: run `git lfs pull` to download the image",
    ),
)


def has_image_suffix(name: str) -> bool:
    return name[name.rfind(".") :].casefold() in IMAGE_SUFFIXES


def describe_undecodable_file(prefix: bytes) -> str:
    """Return why a file that starts with `prefix` was not decoded, and what to do."""
    if not prefix:
        return "an empty file"
    if _SUPPORTED_SIGNATURE.match(prefix) or HEIF_SIGNATURE.match(prefix):
        return "damaged: the image header is invalid"
    for signature, description in _OTHER_SIGNATURES:
        if re.match(signature, prefix, re.DOTALL):
            return description
    if not _CONTROL_BYTES.search(prefix):
        return "a text file, not an image"
    return f"an unsupported format, or a damaged header: expected {SUPPORTED_FORMATS}"


def describe_non_image_file(path: Path) -> str | None:
    """Return why `path` is not read, or None if its suffix or signature is a supported image's."""
    if path.suffix.casefold() in IMAGE_SUFFIXES:
        return None
    try:
        prefix = _read_prefix(path)
    except OSError:
        return None  # The reader reports the cause.
    if _SUPPORTED_SIGNATURE.match(prefix) or HEIF_SIGNATURE.match(prefix):
        return None
    return describe_undecodable_file(prefix)


def _read_prefix(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(SIGNATURE_BYTES)


def may_contain_images(path: Path) -> bool:
    """Return False only for documents and text, so that every other unread file is reported."""
    suffix = path.suffix.casefold()
    if suffix in IMAGE_SUFFIXES:
        return True
    if not path.is_file():
        return not path.exists()  # A dangling link is reported; a socket or a pipe is not.
    if suffix in _TEXT_IMAGE_SUFFIXES:
        return True
    try:
        prefix = _read_prefix(path)
    except OSError:
        return suffix not in _DOCUMENT_SUFFIXES
    if _SUPPORTED_SIGNATURE.match(prefix):
        return True
    if suffix in _DOCUMENT_SUFFIXES or path.name.casefold().startswith(("readme", "license")):
        return False
    return not prefix or bool(_CONTROL_BYTES.search(prefix))
