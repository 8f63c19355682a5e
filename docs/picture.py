"""Draws the manual's pictures from synthetic faces: python docs/picture.py"""

from pathlib import Path

from matplotlib.figure import Figure

import quadface as qf

faces = qf.datasets.make_faces(61, 2)
images, labels, new = faces.images[:-2], faces.labels[:-2], faces.images[-1]
quadtree = qf.QuadtreeLBPClassifier(0.5).fit(images, labels)
model = qf.FaceClassifier().fit(images, labels, faces.subjects[:-2])

figure = Figure(figsize=(9, 2.5), layout="constrained")
left, middle, right = figure.subplots(1, 3)
qf.plot.relevance(quadtree.relevance_, left).set_title("Where the classes differ")
qf.plot.regions(quadtree.regions_, images, quadtree.weights_, middle).set_title("Regions learned")
qf.plot.evidence(model.explain(new)[0], new, right).set_title(f'Why "{model.predict(new)[0]}"')
figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)

people = qf.FaceRecognizer().fit(faces.images[:40], faces.subjects[:40])
probe = qf.datasets.make_faces(5, 3).images[-1]
figure = Figure(figsize=(3.6, 2.8), layout="constrained")
qf.plot.evidence(people.explain(probe)[0], probe, figure.subplots())
figure.savefig(Path(__file__).with_name("match.png"), dpi=90)
