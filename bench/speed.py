"""Speed beside the peers: python bench/speed.py [part of a row's name]

Each round times the peer and then quadface; the table gives the median ratio and its range.
It uses FEI and ORL from $QUADFACE_DATA, or synthetic faces, and says so, where they are absent.
"""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from skimage.feature import local_binary_pattern

import baselines
import photo_speed
import protocols
import quadface as qf
import recognizer_speed
import video
from quadface._core import ExportedModel
from quadface.matching.cosine import CosineIndex
from timing import (
    format_duration,
    limit_to_one_thread,
    measure_mean_seconds,
    print_table_heading,
    print_table_row,
)

GRID = qf.Regions.grid((128, 128), 8, 8)


class BenchmarkCase(NamedTuple):
    peer: Callable
    candidate: Callable
    # A name, and a call whose duration is a lower bound for the work.
    lower_bound: tuple[str, Callable] | None = None
    round_count: int = 5


def load_tasks():
    try:
        return protocols.load_fei_attribute("expression"), protocols.load_orl_identity()
    except protocols.DatasetNotFoundError as error:
        print(f"{error}: using SYNTHETIC faces.")
        faces, others = qf.datasets.make_faces(200, 2), qf.datasets.make_faces(40, 10, (112, 92))
        return protocols.AttributeTask(
            faces.images, faces.labels, np.arange(400) // 2 + 1
        ), protocols.load_orl_identity(others.images)


def build_copy_bound(lbp):
    """Return a call that only reads each pixel and writes each code."""
    return "memory", lambda: FEI.images.astype(np.min_scalar_type(lbp.n_bins - 1))


def prepare_codes(points, radius):
    lbp = qf.LBP(points, radius, "circle")
    return BenchmarkCase(
        lambda: [
            local_binary_pattern(image, points, radius, "nri_uniform") for image in FEI.images
        ],
        lambda: lbp.codes(FEI.images),
        build_copy_bound(lbp),
        3,
    )


def prepare_square_codes():
    lbp = qf.LBP(mapping="none")
    assert (lbp.codes(FEI.images) == baselines.compute_numpy_codes(FEI.images)).all()
    return BenchmarkCase(
        lambda: baselines.compute_numpy_codes(FEI.images),
        lambda: lbp.codes(FEI.images),
        build_copy_bound(lbp),
    )


def prepare_histograms(sampling):
    lbp, images, labels = qf.LBP(sampling=sampling), list(FEI.images), np.arange(400)
    # Equalising is mostly counting, and on distinct levels the increments are independent.
    distinct_levels = np.resize(np.arange(256, dtype=np.uint8), FEI.images.shape)
    return BenchmarkCase(
        lambda: baselines.OPENCV_RECOGNIZERS["LBPH"]().train(images, labels),
        lambda: lbp.histograms(FEI.images, GRID),
        ("one increment a pixel", lambda: qf.equalize(distinct_levels)),
    )


def prepare_raw_histograms(shape):
    images = qf.resize(FEI.images, shape)
    lbp, grid = qf.LBP(sampling="circle", mapping="none"), qf.Regions.grid(shape, 8, 8)
    image_list, labels = list(images), np.arange(len(images))
    return BenchmarkCase(
        lambda: baselines.OPENCV_RECOGNIZERS["LBPH"]().train(image_list, labels),
        lambda: lbp.histograms(images, grid),
        ("writing the counts", lambda: np.ones((len(images), len(grid), lbp.n_bins), np.int32)),
    )


def prepare_rotation_invariant_codes():
    lbp, images = qf.LBP(24, 3, "circle", "ri"), FEI.images[:100]
    return BenchmarkCase(
        lambda: [local_binary_pattern(image, 24, 3, "ror") for image in images],
        lambda: lbp.codes(images),
        round_count=3,
    )


def prepare_tan_triggs():
    # The noise keeps the enlarged face from having exactly constant areas.
    noise = np.random.default_rng(0).integers(4, size=(3000, 4000), dtype=np.uint8)
    photo = qf.resize(FEI.images[0], noise.shape) | noise

    def compute_with_opencv():
        corrected = cv2.LUT(photo, (np.arange(256, dtype=np.float32) / 255) ** 0.2)
        inner, outer = (
            cv2.GaussianBlur(
                corrected, (6 * sigma + 1,) * 2, sigma, borderType=cv2.BORDER_REPLICATE
            )
            for sigma in (1, 2)
        )
        inner -= outer
        powers = np.power(np.abs(inner, out=outer), 0.1, out=outer)
        inner /= 10 * np.minimum(powers, powers.mean() * 10**0.1, out=powers).mean() ** 10
        return np.multiply(np.tanh(inner, out=inner), 10, out=inner)

    return BenchmarkCase(compute_with_opencv, lambda: qf.tan_triggs(photo), round_count=3)


def prepare_embedding_search():
    import faiss

    faiss.omp_set_num_threads(1)
    vectors = np.random.default_rng(0).standard_normal((1_000_005, 128), np.float32)
    faiss.normalize_L2(vectors)
    probes, rows = vectors[:5, None], vectors[5:]
    peer, index = faiss.IndexFlatIP(128), CosineIndex(rows)
    peer.add(rows)
    assert (peer.search(probes[0], 10)[1] == index.search(probes[0], 10)[1]).all()
    return BenchmarkCase(
        lambda: [peer.search(probe, 10) for probe in probes],
        lambda: [index.search(probe, 10) for probe in probes],
    )


def prepare_exported_model(model):
    """The candidate is quadface::Model::predict, so its time includes one call of a binding."""
    model.fit(ORL.gallery, ORL.gallery_labels)
    with tempfile.TemporaryDirectory() as directory:
        qf.export_cpp(model, Path(directory, "model.qfx"))
        exported = ExportedModel(Path(directory, "model.qfx"))
    faces = ORL.probes[::16]
    return BenchmarkCase(
        lambda: [model.predict(face) for face in faces],
        lambda: [exported.predict(face) for face in faces],
        round_count=9,
    )


def prepare_all_pairs():
    counts = qf.LBP().histograms(FEI.images, GRID)
    rows, others = counts.reshape(400, -1).astype(np.float32), counts.copy()
    # One division serves two bins. These operands stay in the first-level cache.
    numerators, denominators, out = np.ones((3, 3776), np.float32)
    divide = partial(
        np.divide,
        *(np.broadcast_to(operand, (400, 3776)) for operand in (numerators, denominators)),
        out=np.lib.stride_tricks.as_strided(out, (400, 3776), (0, 4)),
    )
    return BenchmarkCase(
        lambda: baselines.compute_opencv_chi_square(rows, rows),
        lambda: qf.chi_square(counts, others),
        ("its divisions", lambda: [divide() for _ in range(200)]),
    )


def prepare_search(probe_source):
    counts = qf.LBP().histograms(
        protocols.augment_to_count(FEI.images[:360], 100_000), GRID, np.uint16
    )
    index = qf.ChiSquareIndex()
    index.add(counts)
    assert index.nbytes <= 2 * counts.size
    images = {
        "enrolled": FEI.images[:360:72],
        "unenrolled": FEI.images[360::8],
        "orl": qf.resize(ORL.probes[::64], GRID.shape),
    }[probe_source]
    probes = qf.LBP().histograms(protocols.apply_random_similarity(images, seed=999), GRID)
    rows, flat = (
        list(counts.reshape(len(counts), -1).astype(np.float32)),
        probes.reshape(5, -1).astype(np.float32),
    )
    sketch_words = np.ones(counts.size // 16, np.uint64)
    return BenchmarkCase(
        lambda: np.argpartition(baselines.compute_opencv_chi_square(flat, rows), 10),
        lambda: [index.search(probe[None], 10) for probe in probes],
        ("reading 4 bits a bin", lambda: [sketch_words.max() for _ in probes]),
        3,
    )


def prepare_study():
    return BenchmarkCase(
        lambda: baselines.run_quadtree_study(*FEI),
        lambda: qf.evaluation.quadtree_study(*FEI, optimistic=True),
        round_count=1,
    )


def prepare_orl_identification(peer, model):
    return BenchmarkCase(
        lambda: baselines.predict_with_opencv(peer, *ORL[:3]),
        lambda: model.fit(ORL.gallery, ORL.gallery_labels).predict(ORL.probes),
    )


def prepare_large_gallery():
    gallery, peer = (
        protocols.augment_to_count(FEI.images[::2], 10_000),
        baselines.OPENCV_RECOGNIZERS["LBPH"](),
    )
    peer.train(list(gallery), np.arange(10_000))
    people = qf.FaceRecognizer().fit(gallery, np.arange(10_000))
    return BenchmarkCase(
        lambda: peer.predict(FEI.images[1]), lambda: people.identify(FEI.images[1])
    )


def prepare_classifier():
    (images, labels, subjects), test = FEI, FEI.folds == 0
    return BenchmarkCase(
        lambda: baselines.predict_with_svm(
            baselines.compute_hog_features(images[~test]),
            labels[~test],
            baselines.compute_hog_features(images[test]),
        ),
        lambda: (
            qf.FaceClassifier()
            .fit(images[~test], labels[~test], subjects[~test])
            .predict(images[test])
        ),
    )


def prepare_single_face():
    # The face is of someone who is not in the gallery, which is the slower case.
    face, gallery = FEI.images[0], np.concatenate([FEI.images[2:], FEI.images[2:4, :, ::-1]])
    model = qf.QuadtreeLBPClassifier().fit(gallery, FEI.labels)
    return BenchmarkCase(
        lambda: local_binary_pattern(face, 8, 1, "nri_uniform"), lambda: model.predict(face)
    )


def prepare_two_threads(work):
    images = np.tile(FEI.images, (10, 1, 1))
    counts, people = (
        qf.LBP().histograms(images[:1200], GRID),
        qf.FaceRecognizer().fit(FEI.images[:80], range(80)),
    )
    call = {
        "histograms": lambda jobs: qf.LBP(sampling="circle").histograms(images, GRID, n_jobs=jobs),
        "chi-square": lambda jobs: qf.chi_square(counts[:600], counts[600:], n_jobs=jobs),
        "identify": lambda jobs: people.set_params(n_jobs=jobs).identify(FEI.images),
    }[work]
    return BenchmarkCase(lambda: call(1), lambda: call(2), round_count=9)


BENCHMARK_CASES = [
    ("LBP codes, circle, 8 points, radius 1", "scikit-image", 100, partial(prepare_codes, 8, 1)),
    ("LBP codes, circle, 8 points, radius 2", "scikit-image", 50, partial(prepare_codes, 8, 2)),
    ("LBP codes, circle, 16 points, radius 2", "scikit-image", 50, partial(prepare_codes, 16, 2)),
    ("LBP codes, circle, 24 points, radius 3", "scikit-image", 50, partial(prepare_codes, 24, 3)),
    (
        "LBP codes, circle, 24 points, ri mapping",
        "scikit-image",
        50,
        prepare_rotation_invariant_codes,
    ),
    ("LBP codes, 3x3", "NumPy", 15, prepare_square_codes),
    (
        "3x3 codes and 8x8 grid histograms",
        "LBPH training",
        40,
        partial(prepare_histograms, "square"),
    ),
    (
        "circle codes and 8x8 grid histograms",
        "LBPH training",
        40,
        partial(prepare_histograms, "circle"),
    ),
    *(
        (
            f"circle codes and 8x8 histograms, 256 bins, {shape[0]}x{shape[1]}",
            "LBPH training",
            60,
            partial(prepare_raw_histograms, shape),
        )
        for shape in ((111, 93), (157, 131), (251, 249))
    ),
    ("chi-square, all pairs", "compareHist", 10, prepare_all_pairs),
    ("top 10 of 100,000, enrolled people", "compareHist", 20, partial(prepare_search, "enrolled")),
    ("top 10 of 100,000, strangers", "compareHist", 20, partial(prepare_search, "unenrolled")),
    (
        "top 10 of 100,000, probes from another data set",
        "compareHist",
        25,
        partial(prepare_search, "orl"),
    ),
    ("top 10 of 1,000,000 synthetic embeddings", "faiss IndexFlatIP", 2, prepare_embedding_search),
    ("Tan-Triggs, 12 megapixels", "OpenCV, NumPy", 1, prepare_tan_triggs),
    ("the quadtree study", "scikit-image, scikit-learn", 50, prepare_study),
    (
        "PCA on ORL",
        "Eigenfaces",
        5,
        partial(prepare_orl_identification, "Eigenfaces", qf.SubspaceClassifier("pca")),
    ),
    (
        "LDA on ORL",
        "Fisherfaces",
        5,
        partial(prepare_orl_identification, "Fisherfaces", qf.SubspaceClassifier("lda")),
    ),
    (
        "FaceRecognizer on ORL",
        "LBPH",
        2,
        partial(prepare_orl_identification, "LBPH", qf.FaceRecognizer()),
    ),
    ("FaceRecognizer, one probe among 10,000", "LBPH", 20, prepare_large_gallery),
    ("FaceClassifier on FEI", "HOG, SVM", 5, prepare_classifier),
    ("quadtree predict, one face among 400", "scikit-image's codes alone", 10, prepare_single_face),
    *(
        (
            f"C++ export of {type(model).__name__}, 20 single faces",
            "the Python call",
            1,
            partial(prepare_exported_model, model),
        )
        for model in (qf.FaceRecognizer(), qf.FaceClassifier(), qf.QuadtreeLBPClassifier())
    ),
    *(
        (f"two threads, {work}", "one thread", 1.8, partial(prepare_two_threads, work))
        for work in ("histograms", "chi-square", "identify")
    ),
]


def prepare_startup():
    """The ratio is NumPy's import over the command, so the target is a third."""
    directory = Path(photo_speed.get_scratch_directory().name)
    qf.save(
        qf.FaceRecognizer().fit(ORL.gallery, ORL.gallery_labels).calibrate(), directory / "g.qf"
    )
    Image.fromarray(ORL.probes[0]).save(directory / "probe.png")
    commands = ["-c", "import numpy"], ["-m", "quadface", "identify", "g.qf", "probe.png"]
    run = partial(subprocess.run, cwd=directory, capture_output=True, check=True)
    return BenchmarkCase(*(partial(run, [sys.executable, *each]) for each in commands), None, 15)


def list_cases():
    """Return every row. Those of the other modules prepare only the two calls."""
    video_cases = [
        (
            f"synthetic video to labels, {name}, {shape[1]}x{shape[0]}",
            "OpenCV's YuNet and SFace",
            video.TARGET_SPEEDUP,
            partial(video.prepare_speed_case, shape, name),
        )
        for shape in video.SHAPES
        for name in video.build_scenes(lambda: (None, None), lambda: (None, None))
    ]
    other_cases = recognizer_speed.list_cases(FEI.images, ORL.probes) + photo_speed.list_cases()
    return [
        *BENCHMARK_CASES,
        ("quadface identify on one crop", "python -c 'import numpy'", 0.33, prepare_startup),
        *((*row, lambda f=prepare: BenchmarkCase(*f())) for *row, prepare in other_cases),
        *((*row, lambda f=prepare: BenchmarkCase(*f(), None, 2)) for *row, prepare in video_cases),
    ]


def measure_import_seconds():
    script = (
        "import numpy, time; started = time.perf_counter(); import quadface; quadface.LBP; "
        "print(time.perf_counter() - started)"
    )
    return statistics.median(
        float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5)
    )


if __name__ == "__main__":
    limit_to_one_thread()
    FEI, ORL = load_tasks()
    print_table_heading(
        "work", "peer", "peer's time", "quadface", "ratio (range)", "target", "lower bound / time"
    )
    for name, peer_name, target_speedup, prepare in list_cases():
        if not any(part in name for part in sys.argv[1:] or [""]):
            continue
        try:
            case = prepare()
        except protocols.DatasetNotFoundError as error:
            print(f"Omitted {name}: {error}", file=sys.stderr)
            continue
        case.candidate()
        times = np.array(
            [
                (measure_mean_seconds(case.peer), measure_mean_seconds(case.candidate))
                for _ in range(case.round_count)
            ]
        )
        ratios, (peer, candidate) = times[:, 0] / times[:, 1], np.median(times, axis=0)
        bound_fraction = (
            f"{min(measure_mean_seconds(case.lower_bound[1]) for _ in range(3)) / candidate:.0%} "
            f"({case.lower_bound[0]})"
            if case.lower_bound
            else ""
        )
        print_table_row(
            name,
            peer_name,
            format_duration(peer),
            format_duration(candidate),
            f"{np.median(ratios):.3g}x ({ratios.min():.3g} to {ratios.max():.3g})",
            f"{target_speedup}x",
            bound_fraction,
        )
    print(
        f"\nImporting quadface and LBP adds {format_duration(measure_import_seconds())} "
        "to NumPy's import."
    )
