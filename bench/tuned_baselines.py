"""quadface's defaults beside tuned baselines: python bench/tuned_baselines.py [task ...]

Each baseline gets a coordinate search over its preprocessing and parameters. The search
maximises accuracy on the test images, which favours the baselines. On LFW they get quadface's
crops, and a skipped probe is an error for every method.
"""

import sys
import warnings
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import pairwise_distances
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

import baselines
import protocols
import quadface as qf
from quadface.io.faces import SkippedFilesWarning
from timing import print_table_heading, print_table_row

PREPROCESSORS = {
    "equalised": protocols.equalize_images,
    "raw": np.asarray,
    # The result of tan_triggs lies between -10 and 10.
    "Tan-Triggs": lambda images: np.uint8((qf.tan_triggs(images) + 10) * 12.75),
}


@dataclass(frozen=True, eq=False)
class Task:
    images: np.ndarray
    labels: np.ndarray
    # The (training indices, test indices) of each fold.
    splits: list
    # Includes the test images that gave no crop.
    test_count: int
    estimator: type

    def compute_accuracy(self, predict):
        """Score `predict(training_indices, test_indices)`, which returns labels."""
        correct_counts = [
            np.sum(predict(train, test) == self.labels[test]) for train, test in self.splits
        ]
        return sum(correct_counts) / self.test_count


def convert_identity_task(task, test_count=None):
    images = np.concatenate([task.gallery, task.probes])
    labels = np.concatenate([task.gallery_labels, task.probe_labels])
    split = np.split(np.arange(len(images)), [len(task.gallery)])
    return Task(images, labels, [split], test_count or len(task.probes), qf.FaceRecognizer)


def convert_attribute_task(task):
    splits = [
        (np.flatnonzero(task.folds != fold), np.flatnonzero(task.folds == fold))
        for fold in np.unique(task.folds)
    ]
    return Task(task.images, task.labels, splits, len(task.labels), qf.FaceClassifier)


def load_lfw_task():
    paths, parts = protocols.list_lfw_identity(), []
    for photo_paths in (paths.gallery, paths.probes):
        with warnings.catch_warnings(action="ignore", category=SkippedFilesWarning):
            faces = qf.load_faces(list(photo_paths), detect=True)
        print(f"LFW: {len(faces.skipped)} of {len(photo_paths)} photos skipped", file=sys.stderr)
        parts += [faces.images, np.array([Path(path).parent.name for path in faces.paths])]
    return convert_identity_task(protocols.IdentityTask(*parts), len(paths.probes))


TASK_LOADERS = {
    "ORL": lambda: convert_identity_task(protocols.load_orl_identity()),
    "FEI identity": lambda: convert_identity_task(protocols.load_fei_identity()),
    "FEI disturbed": lambda: convert_identity_task(
        protocols.transform_probes(protocols.load_fei_identity(), protocols.apply_random_similarity)
    ),
    "Yale B": lambda: convert_identity_task(protocols.load_yale_identity()),
    "LFW": load_lfw_task,
    "FEI gender": lambda: convert_attribute_task(protocols.load_fei_attribute("gender")),
    "FEI expression": lambda: convert_attribute_task(protocols.load_fei_attribute("expression")),
}


def score_quadface(task):
    return task.compute_accuracy(
        lambda train, test: (
            task.estimator().fit(task.images[train], task.labels[train]).predict(task.images[test])
        )
    )


@lru_cache(maxsize=len(PREPROCESSORS))
def preprocess_images(task, preprocessing):
    return PREPROCESSORS[preprocessing](task.images)


def score_lbph(task, preprocessing, radius, grid):
    """Use OpenCV's histograms. quadface's chi-square ranks them as its slower `predict` does."""
    model = cv2.face.LBPHFaceRecognizer_create(radius, 8, grid, grid)
    model.train(list(preprocess_images(task, preprocessing)), np.zeros(len(task.images), np.int32))
    histograms = np.concatenate(model.getHistograms())
    return task.compute_accuracy(
        lambda train, test: task.labels[train][
            qf.chi_square(histograms[test], histograms[train]).argmin(axis=1)
        ]
    )


def compute_gram_matrix(features):
    rows = np.reshape(features, (len(features), -1)).astype(float)
    rows -= rows.mean(axis=0)
    return rows @ rows.T


@lru_cache(maxsize=len(PREPROCESSORS))
def compute_pixel_gram_matrix(task, preprocessing):
    return compute_gram_matrix(preprocess_images(task, preprocessing))


def score_subspace(task, preprocessing, metric, project):
    """Score the nearest neighbour after PCA and `project(principal_components, train)`.

    These are the components of OpenCV's recognisers, which have no options for the rest.
    """
    gram = compute_pixel_gram_matrix(task, preprocessing)

    def predict(train, test):
        pca = KernelPCA(len(train) - 1, kernel="precomputed", remove_zero_eig=True)
        rows = project(pca.fit(gram[np.ix_(train, train)]).transform(gram[:, train]), train)
        return task.labels[train][
            pairwise_distances(rows[test], rows[train], metric).argmin(axis=1)
        ]

    return task.compute_accuracy(predict)


def score_eigenfaces(task, preprocessing, whiten, metric, dropped, fraction):
    def project(rows, train):
        rows = rows[:, dropped : round(fraction * rows.shape[1])]
        return rows / rows[train].std(axis=0) if whiten else rows

    return score_subspace(task, preprocessing, metric, project)


def score_fisherfaces(task, preprocessing, metric, shrinkage, fraction):
    def project(rows, train):
        labels = task.labels[train]
        rows = rows[:, : round(fraction * (len(train) - len(set(labels))))]
        lda = LinearDiscriminantAnalysis(solver="eigen", shrinkage=shrinkage)
        # scikit-learn warns about labels that might be a regression target, and single images.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return lda.fit(rows[train], labels).transform(rows)

    return score_subspace(task, preprocessing, metric, project)


@lru_cache(maxsize=8)
def compute_hog_gram_matrix(task, preprocessing, cell):
    images = preprocess_images(task, preprocessing)
    gram = compute_gram_matrix(baselines.compute_hog_features(images, cell))
    return gram / gram.diagonal().mean()


def score_hog_svm(task, preprocessing, cell, kernel, C):
    gram = compute_hog_gram_matrix(task, preprocessing, cell)
    if kernel == "rbf":
        gram = np.exp(gram - (gram.diagonal() + gram.diagonal()[:, None]) / 2)

    def predict(train, test):
        model = OneVsRestClassifier(SVC(C=C, kernel="precomputed"))
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model.fit(gram[np.ix_(train, train)], task.labels[train])
        return model.predict(gram[np.ix_(test, train)])

    return task.compute_accuracy(predict)


# The search starts at the first value of each parameter. "fraction" is that of the principal
# components kept, "dropped" counts leading ones, "grid" is in cells and "cell" in pixels.
BASELINES = {
    "LBPH": (score_lbph, {"radius": (2, 1, 3, 4), "grid": (8, 4, 6, 12)}),
    "Eigenfaces": (
        score_eigenfaces,
        {
            "whiten": (False, True),
            "metric": ("cosine", "euclidean"),
            "dropped": (0, 3),
            "fraction": (1, 0.5, 0.2),
        },
    ),
    "Fisherfaces": (
        score_fisherfaces,
        {
            "metric": ("cosine", "euclidean"),
            "shrinkage": (0.1, 0.001, 0.5),
            "fraction": (1, 0.5, 0.2),
        },
    ),
    "HOG, SVM": (
        score_hog_svm,
        {"cell": (8, 6, 12), "kernel": ("linear", "rbf"), "C": (100, 10, 1)},
    ),
}


def search_parameters(score, task, grid):
    """Return the best accuracy and its parameters, at a coordinate-wise maximum."""
    evaluate = cache(lambda **parameters: score(task, **parameters))
    best, previous = {name: values[0] for name, values in grid.items()}, None
    while best != previous:
        previous = best
        for name, values in grid.items():
            candidates = [best, *(best | {name: value} for value in values)]
            best = max(candidates, key=lambda parameters: evaluate(**parameters))
    return evaluate(**best), best


def format_baseline_result(name, task):
    train, _ = task.splits[0]
    if name == "Fisherfaces" and len(set(task.labels[train])) == len(train):
        return "needs two images a person"
    score, grid = BASELINES[name]
    accuracy, best = search_parameters(score, task, {"preprocessing": tuple(PREPROCESSORS)} | grid)
    settings = [best.pop("preprocessing"), *(f"{key}={value}" for key, value in best.items())]
    return f"{100 * accuracy:.1f} ({', '.join(settings)})"


def print_comparison(task_names):
    print_table_heading("task", "quadface", *BASELINES)
    for task_name in task_names:
        try:
            task = TASK_LOADERS[task_name]()
        except protocols.DatasetNotFoundError as error:
            print(f"Skipped {task_name}: {error}", file=sys.stderr)
            continue
        print_table_row(
            task_name,
            f"{100 * score_quadface(task):.1f}",
            *(format_baseline_result(name, task) for name in BASELINES),
        )


if __name__ == "__main__":
    if unknown_names := set(sys.argv[1:]) - set(TASK_LOADERS):
        sys.exit(f"unknown tasks {sorted(unknown_names)}; expected any of {list(TASK_LOADERS)}")
    print_comparison(sys.argv[1:] or TASK_LOADERS)
