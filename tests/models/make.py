"""Writes this format version's fixtures from synthetic faces. Run it once for each new version;
the files of released versions never change.

PYTHONPATH=tests python tests/models/make.py
"""

import pickle
from pathlib import Path

import numpy as np

import quadface as qf
from quadface.io.model_files import FORMAT_VERSION
from tile_components import enroll_people, open_gallery

output_directory = Path(__file__).parent / f"v{FORMAT_VERSION}"
output_directory.mkdir()
faces = qf.datasets.make_faces(8, 2, size=(32, 32))
images, labels, probes = faces.images[:4], faces.labels[:4], faces.images[4:7]
features = qf.LBPFeatures("quadtree", weighted=True).fit(images, labels)
models = [
    features,
    qf.ChiSquareKNN(3).fit(features.transform(images), labels),
    qf.QuadtreeLBPClassifier(0.5, True, lbp=qf.LBP(8, 2, "circle")).fit(images, labels),
    qf.SubspaceClassifier("pca", qf.Regions.strips((32, 32), 2), "sum").fit(images, [1, 2, 3, 4]),
    qf.FaceClassifier().fit(images, labels),
    qf.FaceRecognizer().fit(images[::2], ["ana", 7]).calibrate(faces.images[4:], 0.2),
]
answers = {"probes": probes, "LBPFeatures": features.transform(probes)}
answers["ChiSquareKNN"] = models[1].kneighbors(answers["LBPFeatures"])[0]
for model in models:
    qf.save(model, output_directory / f"{type(model).__name__}.qf")
    (output_directory / f"{type(model).__name__}.pickle").write_bytes(pickle.dumps(model))
    if hasattr(model, "rank") and not isinstance(model, qf.ChiSquareKNN):
        answers[type(model).__name__] = model.rank(probes, 2).scores
for model in (models[2], *models[4:]):
    qf.export_cpp(model, output_directory / f"{type(model).__name__}.qfx")
with open_gallery(output_directory / "gallery.qfdb") as gallery:
    enroll_people(gallery, [1, 2], photo_count=1)
np.savez_compressed(output_directory / "answers.npz", **answers)
for lock in output_directory.glob(".*.lock"):
    lock.unlink()
