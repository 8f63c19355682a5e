"""Compare a new descriptor with the built-in ones, at an attribute and at identification.

    python examples/compare_descriptor.py OUTPUT_DIRECTORY [FACES.csv]

FACES.csv lists aligned crops with the columns path, label and subject. Without it the faces are
synthetic: they show the procedure, and say nothing about accuracy on photos.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import quadface as qf
from quadface import evaluation, plot


def compute_orientation_histograms(images, bin_count=9, cells_per_side=8):
    """The new descriptor: gradient magnitude by orientation, in a grid of cells."""
    dy, dx = np.gradient(np.asarray(images, np.float32), axis=(1, 2))
    bins = (np.arctan2(dy, dx) / np.pi * bin_count).round() % bin_count
    magnitudes, grid = np.hypot(dy, dx), (cells_per_side, cells_per_side)
    channels = [qf.resize(magnitudes * (bins == index), grid) for index in range(bin_count)]
    return np.stack(channels, axis=1).reshape(len(images), -1)


output_directory = Path(sys.argv[1])
output_directory.mkdir(parents=True, exist_ok=True)
source = sys.argv[2] if len(sys.argv) > 2 else None
faces = qf.load_faces(source) if source else qf.datasets.make_faces(12, 4, size=(48, 48))

new_method = make_pipeline(FunctionTransformer(compute_orientation_histograms), qf.ChiSquareKNN())
shared_methods = {"orientations": new_method, "quadtree LBP": qf.QuadtreeLBPClassifier()}
comparisons = {
    "attribute": evaluation.compare_methods(
        shared_methods | {"multi-scale LBP": qf.FaceClassifier()},
        faces.images,
        faces.labels,
        faces.subjects,
        folds=5,
    ),
    "identity": evaluation.compare_methods(
        shared_methods | {"multi-scale LBP": qf.FaceRecognizer()},
        faces.images,
        faces.subjects,
        gallery=1,
        repeats=3,
    ),
}
for task, comparison in comparisons.items():
    print(comparison.to_latex(output_directory / f"{task}.tex"))
    comparison.to_json(output_directory / f"{task}.json", source=source)
    ax = plot.comparison(comparison, Figure((5, 2), layout="constrained").subplots())
    plot.save_figure(ax, output_directory / f"{task}.pdf")
