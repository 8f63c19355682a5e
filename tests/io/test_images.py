"""The reader of one image: formats, bit depths, orientations and files that are no images."""

import io
import os
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps, PngImagePlugin
from scipy.io import savemat

import quadface as qf
from image_files import create_exif, encode_image, get_skip_reasons, write_image
from quadface.io.faces import SkippedFilesWarning
from quadface.io.images import UnusableImageError, read_image, read_image_header


@pytest.fixture
def face(faces):
    return faces.images[0]


def assert_pixels_close(actual, expected, tolerance=4):
    assert actual.shape == expected.shape
    assert_allclose(actual.astype(int), expected, atol=tolerance)


def insert_png_chunk(png, chunk_type, data, before=b"IDAT"):
    offset = png.index(before) - 4
    checksum = zlib.crc32(chunk_type + data).to_bytes(4)
    return png[:offset] + len(data).to_bytes(4) + chunk_type + data + checksum + png[offset:]


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.JPG", "RGB", {"quality": 100}),
        ("a.jpeg", "CMYK", {"quality": 100}),
        ("a.png", "RGBA", {}),
        ("a.png", "LA", {}),
        ("a.png", "P", {"transparency": b"\xff\xfe"}),
        ("a.Pgm", "L", {}),
        ("a.gif", "P", {}),
        ("a.bmp", "RGB", {}),
        ("a.tif", "CMYK", {}),
        ("a.tiff", "F", {}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.avif", "RGB", {"quality": 100}),
        ("subject01.happy", "L", {"format": "GIF"}),
        ("bare", "L", {"format": "PPM"}),
        ("wrong.png", "L", {"format": "BMP"}),
        ("ñandú 写真.png", "L", {}),
    ],
)
def test_every_format_and_mode_gives_equal_pixels(tmp_path, face, name, mode, options):
    write_image(tmp_path / "José" / name, Image.fromarray(face).convert(mode), **options)
    loaded = qf.load_faces(tmp_path)
    assert (loaded.labels.tolist(), loaded.subjects, loaded.skipped) == (["José"], None, [])
    assert_pixels_close(loaded.images[0], face, 2 if "quality" in options else 0)


def test_heic_is_read_upright_with_the_extra(tmp_path, face):
    pillow_heif = pytest.importorskip("pillow_heif")
    sideways = Image.fromarray(np.rot90(face)).convert("RGB")
    pillow_heif.from_pillow(sideways).save(
        tmp_path / "a.HEIC", quality=100, exif=create_exif(6).tobytes()
    )
    assert_pixels_close(qf.load_faces(tmp_path).images[0], face)


def test_heic_without_the_extra_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(UnusableImageError, match=r"unsupported format.*\[heic\]"):
        read_image(b"\0\0\0\x18ftypheic" + bytes(40))


@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_may_lack_its_end_marker_but_not_its_pixels(face, progressive):
    data = encode_image(face, "JPEG", quality=95, progressive=progressive)
    assert_array_equal(read_image(data[:-2]).pixels, read_image(data).pixels)
    with pytest.raises(UnusableImageError, match="damaged"):
        read_image(data[:-60])


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bits_keep_their_range(tmp_path, faces, suffix):
    deep = faces.images[1] * np.uint16(256) + 7
    write_image(tmp_path / "1.png", faces.images[0])
    write_image(tmp_path / f"2.{suffix}", deep)
    write_image(tmp_path / "3.png", faces.images[2])
    assert_array_equal(
        qf.load_faces(tmp_path).images,
        [faces.images[0] * np.uint16(257), deep, faces.images[2] * np.uint16(257)],
    )


@pytest.mark.parametrize("bit_count", [10, 12, 14])
def test_each_file_is_scaled_by_its_declared_depth(face, bit_count):
    maximum = 2**bit_count - 1
    deep = np.rint(face * (maximum / 255)).astype(np.uint16)
    files = [
        insert_png_chunk(encode_image(deep, "PNG"), b"sBIT", bytes([bit_count])),
        insert_png_chunk(encode_image(face * np.uint16(257), "PNG"), b"sBIT", bytes([bit_count])),
        b"P5 40 48 %d\n" % maximum + deep.astype(">u2").tobytes(),
        encode_image(deep, "TIFF", tiffinfo={281: maximum}),
    ]
    assert_allclose(qf.load_faces([*files, face]).images / 257, [face] * 5, atol=0.5)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channel_count", [1, 3])
def test_undeclared_ten_bits_are_skipped_by_name(tmp_path, face, suffix, channel_count):
    channels = np.dstack([face] * channel_count).astype(np.uint16)
    cv2.imwrite(tmp_path / f"dim{suffix}", channels * 4)
    cv2.imwrite(tmp_path / f"full{suffix}", channels * 257)
    write_image(tmp_path / "plain.png", face)
    with pytest.warns(SkippedFilesWarning):
        loaded = qf.load_faces(tmp_path)
    assert "declares 16 bits" in get_skip_reasons(loaded)[f"dim{suffix}"]
    assert_array_equal(qf.equalize(loaded.images), qf.equalize([face, face]))


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_white_is_zero_polarity_is_inverted(face, scale):
    black_is_zero, white_is_zero = (struct.pack("<HHII", 262, 3, 1, value) for value in (1, 0))
    data = encode_image(~(face * scale), "TIFF").replace(black_is_zero, white_is_zero)
    assert_array_equal(read_image(data).pixels, face)


@pytest.mark.parametrize("image_format", ["PNG", "WEBP", "TIFF", "Pillow", "array"])
def test_transparent_pixels_are_hidden(face, image_format):
    alpha = np.where(np.indices(face.shape)[1] < 20, 255, 0).astype(np.uint8)
    image = np.dstack([face, face, face, alpha])
    if image_format == "Pillow":
        image = Image.fromarray(image)
    elif image_format != "array":
        image = encode_image(image, image_format, lossless=True, exact=True)
    assert_array_equal(qf.load_faces(image).images[0], np.where(alpha, face, 255))


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_orientation_matches_pillow_in_shape_and_pixels(face, image_format, orientation):
    oracle = Image.fromarray(face)
    oracle.info["exif"] = create_exif(orientation).tobytes()
    expected = np.asarray(ImageOps.exif_transpose(oracle))
    options = {} if image_format == "TIFF" else {"quality": 100}
    data = encode_image(face, image_format, exif=create_exif(orientation), **options)
    assert read_image_header(data).shape == expected.shape
    for image in (data, Image.open(io.BytesIO(data))):
        assert_pixels_close(qf.load_faces(image).images[0], expected)
    assert_pixels_close(qf.resize(Image.open(io.BytesIO(data)), expected.shape), expected)


def test_orientation_is_read_from_xmp_and_from_after_the_pixels(face):
    sideways, xmp = np.rot90(face), '<rdf:Description tiff:Orientation="6"/>'
    text_chunks = PngImagePlugin.PngInfo()
    text_chunks.add_itxt("XML:com.adobe.xmp", xmp)
    exif = create_exif(6).tobytes().removeprefix(b"Exif\0\0")
    for data in (
        encode_image(sideways, "JPEG", quality=100, xmp=xmp.encode()),
        encode_image(sideways, "PNG", pnginfo=text_chunks),
        insert_png_chunk(encode_image(sideways, "PNG"), b"eXIf", exif, before=b"IEND"),
    ):
        assert_pixels_close(qf.load_faces(data).images[0], face)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("tag", [282, 296, 306, 34665])
@pytest.mark.parametrize("field_type", [2, 5, 7, 99])
def test_invalid_exif_field_keeps_the_image_and_its_orientation(face, tag, field_type):
    exif = struct.pack(
        "<6s4sIH" + "HHII" * 2 + "I", b"Exif", b"II*", 8, 2, 274, 3, 1, 6, tag, field_type, 2, 55, 0
    )
    data = encode_image(np.rot90(face), "JPEG", quality=100, exif=exif)
    assert_pixels_close(qf.load_faces(data).images[0], face)


def test_invalid_png_metadata_keeps_the_image(face):
    png = encode_image(face, "PNG")
    for chunk_type, data in [(b"iCCP", b"name\0\7"), (b"eXIf", b"II*"), (b"pHYs", b"\1")]:
        loaded = qf.load_faces(insert_png_chunk(png, chunk_type, data))
        assert_array_equal(loaded.images[0], face)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_reduced_jpeg_maps_positions_to_full_size(orientation):
    pixels = np.zeros((203, 301), np.uint8)
    pixels[40:72, 96:128] = 255
    data = encode_image(pixels, "JPEG", quality=100, exif=create_exif(orientation))
    full, reduced = read_image(data), read_image(data, 8)
    full_center, center = (np.argwhere(i.pixels > 128).mean(axis=0)[::-1] for i in (full, reduced))
    assert reduced.reduction == 8
    assert_allclose(reduced.map_to_full_size(center), full_center)
    assert_allclose(reduced.map_from_full_size(full_center), center)


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp"])
def test_unread_pages_are_listed(tmp_path, faces, suffix):
    first, *others = map(Image.fromarray, faces.images[:5])
    write_image(tmp_path / f"a.{suffix}", first, save_all=True, append_images=others, lossless=True)
    with pytest.warns(SkippedFilesWarning, match="first of its 5 pages"):
        loaded = qf.load_faces(tmp_path)
    assert_array_equal(loaded.images, faces.images[:1])
    assert [*get_skip_reasons(loaded)] == [f"a.{suffix}"]


def test_other_file_types_are_named(tmp_path, faces):
    np.save(tmp_path / "a.npy", faces.images)
    np.savez(tmp_path / "a.npz", faces.images)
    savemat(tmp_path / "a.mat", {"faces": faces.images})
    qf.save(qf.FaceRecognizer().enroll(faces.images[0], "ana"), tmp_path / "a.qf")
    with (
        zipfile.ZipFile(tmp_path / "a.zip", "w") as zip_archive,
        tarfile.open(tmp_path / "a.tar", "w") as tar_archive,
    ):
        zip_archive.writestr("1.png", b"")
        tar_archive.add(tmp_path / "a.npy", "a")
    write_image(tmp_path / "a.jp2", faces.images[0])
    write_image(tmp_path / "a.nef", faces.images[0], format="TIFF")
    for suffix, message in {
        "npy": "NumPy .npy file.*load_faces",
        "npz": "NumPy .npz file.*load_faces",
        "mat": "MATLAB.*loadmat",
        "qf": "model file.*order of the arguments",
        "zip": "zip archive.*extract",
        "tar": "tar archive.*extract",
        "jp2": "JPEG 2000.*unsupported",
        "nef": "raw file.*unsupported",
    }.items():
        with pytest.raises(ValueError, match=message) as raised:
            qf.load_faces(tmp_path / f"a.{suffix}")
        assert len(str(raised.value)) < len(str(tmp_path)) + 200


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_named_pipe_is_skipped_without_blocking(tmp_path, face):
    write_image(tmp_path / "a.png", face)
    for name in ("x.jpg", "x"):
        os.mkfifo(tmp_path / name)
    code = "import sys, quadface; print(len(quadface.load_faces(sys.argv[1])))"
    result = subprocess.run(
        [sys.executable, "-c", code, tmp_path], capture_output=True, text=True, timeout=60
    )
    assert result.stdout == "1\n"
    assert "x.jpg': not a regular file" in result.stderr


@pytest.mark.filterwarnings("ignore")  # Pillow warns about some damage itself.
def test_damaged_files_are_loaded_or_skipped(tmp_path, face, random):
    for image_format in ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "PPM"):
        for index in range(20):
            content = np.frombuffer(encode_image(face, image_format), np.uint8).copy()
            content[random.integers(120, size=2)] = random.integers(256, size=2)
            (tmp_path / f"{image_format}{index}.jpg").write_bytes(content.tobytes())
    loaded = qf.load_faces(tmp_path, (48, 40))
    assert {*loaded.paths, *(path for path, _ in loaded.skipped)} == {*tmp_path.iterdir()}
