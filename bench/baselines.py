"""The baselines: OpenCV, scikit-image and scikit-learn, called as their users call them."""

import cv2
import numpy as np
from skimage.feature import hog, local_binary_pattern
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.svm import SVC

import quadface as qf
from quadface.evaluation.quadtree_study import GRIDS, THRESHOLDS

OPENCV_RECOGNIZERS = {
    "LBPH": cv2.face.LBPHFaceRecognizer_create,
    "Eigenfaces": cv2.face.EigenFaceRecognizer_create,
    "Fisherfaces": cv2.face.FisherFaceRecognizer_create,
}


def predict_with_opencv(name, gallery, labels, probes, **options):
    classes, codes = np.unique(labels, return_inverse=True)
    model = OPENCV_RECOGNIZERS[name](**options)
    model.train(list(gallery), codes.astype(np.int32))
    return classes[[model.predict(probe)[0] for probe in probes]]


def compute_hog_features(images, cell_size=8):
    return np.array(
        [
            hog(image, pixels_per_cell=(cell_size, cell_size), cells_per_block=(2, 2))
            for image in images
        ]
    )


def predict_with_svm(rows, labels, probe_rows):
    return SVC(kernel="linear").fit(rows, labels).predict(probe_rows)


def compute_numpy_codes(images):
    """The 3x3 operator, one image at a time so that it stays in the cache."""
    out = np.zeros_like(images)
    height, width = images.shape[1:]
    for image, padded, codes in zip(
        images, np.pad(images, ((0, 0), (1, 1), (1, 1)), "edge"), out, strict=True
    ):
        for bit, (y, x) in enumerate(
            [(1, 2), (0, 2), (0, 1), (0, 0), (1, 0), (2, 0), (2, 1), (2, 2)]
        ):
            codes |= (padded[y : y + height, x : x + width] >= image).view(np.uint8) << bit
    return out


def compute_opencv_chi_square(probes, gallery):
    return [
        [cv2.compareHist(probe, row, cv2.HISTCMP_CHISQR_ALT) for row in gallery] for probe in probes
    ]


def run_quadtree_study(images, labels, subjects):
    """The paper's protocol. The baselines have no quadtree, so they are given quadface's."""
    codes = np.array([local_binary_pattern(image, 8, 1, "nri_uniform") for image in images]).astype(
        int
    )
    relevance = qf.relevance_map(images, labels)
    layouts = [
        (qf.Regions.quadtree(relevance, t, merge=merge), True)
        for merge in (False, True)
        for t in THRESHOLDS
    ]
    layouts += [
        (qf.Regions.grid(relevance.shape, n, n), weighted)
        for weighted in (True, False)
        for n in GRIDS
    ]
    accuracies = []
    for regions, weighted in layouts:
        offsets = 59 * regions.masks().argmax(axis=0)
        rows = np.array(
            [np.bincount((offsets + each).ravel(), minlength=59 * len(regions)) for each in codes],
            np.float32,
        )
        if weighted:
            rows *= regions.mean(relevance).repeat(59)
        similarities = additive_chi2_kernel(rows)
        similarities[subjects[:, None] == subjects] = -np.inf
        accuracies.append((labels[similarities.argmax(axis=1)] == labels).mean())
    return accuracies
