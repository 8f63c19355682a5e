"""Export each kind of model and check the built example against Python.

    python examples/cpp/compare.py path/to/classify [FACE_DIRECTORY]

FACE_DIRECTORY has one directory of crops per person, like ORL. The default is synthetic faces.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import quadface as qf

executable, *source = sys.argv[1:]
faces = qf.load_faces(*source) if source else qf.datasets.make_faces(40, 10)
images, subjects = faces.images, faces.labels if source else faces.subjects
is_gallery = np.arange(len(images)) % 10 < 5
is_impostor = np.isin(subjects, np.unique(subjects)[::2])
gallery, enrolled = (
    (images[mask], subjects[mask]) for mask in (is_gallery, is_gallery & ~is_impostor)
)
models = {
    "FaceRecognizer": qf.FaceRecognizer().fit(*gallery),
    "FaceRecognizer, calibrated on half of the people": qf.FaceRecognizer()
    .fit(*enrolled)
    .calibrate(images[is_gallery & is_impostor], 0.1, groups=subjects[is_gallery & is_impostor]),
    "FaceClassifier": qf.FaceClassifier().fit(*gallery),
    "QuadtreeLBPClassifier": qf.QuadtreeLBPClassifier(0.4, merge=True).fit(*gallery),
    "QuadtreeLBPClassifier, 5 neighbours": qf.QuadtreeLBPClassifier(n_neighbors=5).fit(*gallery),
}
probes = images[~is_gallery]

with tempfile.TemporaryDirectory() as directory:
    export_path = Path(directory, "model.qfx")
    probe_paths = [Path(directory, f"{index}.pgm") for index in range(len(probes))]
    for probe, path in zip(probes, probe_paths, strict=True):
        Image.fromarray(probe).save(path)
    for name, model in models.items():
        qf.export_cpp(model, export_path)
        output = subprocess.check_output([executable, export_path, *probe_paths], encoding="utf-8")
        labels, scores = np.transpose([line.split("\t") for line in output.splitlines()])
        expected = ["(unknown)" if label is None else label for label in model.predict(probes)]
        np.testing.assert_array_equal(labels, expected)
        score_error = abs(scores.astype(float) - model.rank(probes).scores[:, 0]).max()
        np.testing.assert_array_less(score_error, 1e-5)
        print(
            f"{name}: {len(labels)} equal labels, {expected.count('(unknown)')} unknown, "
            f"scores within {score_error:.0e}"
        )
