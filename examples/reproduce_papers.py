"""Write the tables and figures of the quadtree paper and the strips paper.

    python examples/reproduce_papers.py OUTPUT_DIRECTORY [FACES.csv]

FACES.csv lists aligned crops with the columns path, label and subject. Without it the faces are
synthetic: they show the procedure, and say nothing about accuracy on photos.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import quadface as qf
from quadface import evaluation, plot

output_directory = Path(sys.argv[1])
output_directory.mkdir(parents=True, exist_ok=True)
source = sys.argv[2] if len(sys.argv) > 2 else None
faces = qf.load_faces(source) if source else qf.datasets.make_faces(12, 4, size=(48, 48))
images = qf.equalize(faces.images)


def write_tables(name, study):
    study.to_latex(output_directory / f"{name}.tex")
    study.to_csv(output_directory / f"{name}.csv")
    study.to_json(output_directory / f"{name}.json")


def write_figure(name, draw, *arguments, **options):
    ax = Figure(layout="constrained").subplots()
    plot.save_figure(draw(*arguments, ax=ax, **options), output_directory / f"{name}.pdf")


# Amaral, Giraldi and Thomaz. Their protocol learns the relevance map from the test images too.
data = images, faces.labels, faces.subjects
write_tables("quadtree-paper-protocol", evaluation.quadtree_study(*data, optimistic=True))
study = evaluation.quadtree_study(*data, folds=5, n_jobs=-1)
write_tables("quadtree", study)
write_figure("threshold-sweep", plot.threshold_sweep, study)
model = qf.QuadtreeLBPClassifier(study.best()[0].setting).fit(images, faces.labels)
write_figure("relevance", plot.relevance, model.relevance_)
write_figure("regions", plot.regions, model.regions_, images, model.weights_)

# The paper transfers between two databases; here they are two halves of the subjects.
is_source = np.unique(faces.subjects, return_inverse=True)[1] % 2 == 0
halves = [tuple(part[rows] for part in data) for rows in (is_source, ~is_source)]
write_tables("transfer", evaluation.transfer_study(*halves, n_jobs=-1))

# Toygar and Acan.
study = evaluation.strips_study(images, faces.subjects, n_jobs=-1)
write_tables("strips", study)
for method in dict.fromkeys(row.method for row in study.rows):
    write_figure(f"cmc-{method}", plot.cmc, study, method=method)
write_figure("strips", plot.strips, qf.Regions.strips(images.shape[1:], 3, overlap=0.25), images)
print(study.to_latex())
