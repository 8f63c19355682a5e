"""How often `load_faces` rejects crops as scenes, and how often it rejects scenes.

Run: python bench/scenes.py [DIRECTORY]. The scenes are composites of an ORL face and a background:
the photos in DIRECTORY, or else synthetic backgrounds like those that the template was fitted on.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import protocols
import quadface as qf
from fit_crop_template import draw_background

SCENE_SIZES = [(640, 480), (480, 640), (480, 480), (320, 240), (224, 224)]
# The width of the pasted head, as a fraction of the scene's shorter side.
HEAD_WIDTHS = (0, 0.2, 0.38, 0.5)
TRIAL_COUNT = 10


def is_rejected(source):
    try:
        qf.load_faces(source)
    except ValueError as error:
        if "whole scene" not in str(error):
            raise
        return True
    return False


def print_rejections(name, groups):
    """Print the rejections of each image alone, of each group, and of all images together."""
    images = list(itertools.chain.from_iterable(groups))
    counts = [
        f"{sum(map(is_rejected, sources))} of {len(sources)}"
        for sources in (images, groups, [images])
    ]
    print(f"| {name} | {' | '.join(counts)} |", flush=True)


def iterate_crop_sets():
    orl, yale = map(protocols.find_dataset_path, ("orl", "yale-b"))
    orl_groups = [sorted(directory.glob("*.pgm")) for directory in sorted(orl.glob("s*/"))]
    yield "ORL", orl_groups
    yield (
        "ORL at 4 times the size",
        [[Image.open(path).resize((368, 448)) for path in paths] for paths in orl_groups],
    )
    yield "FEI", list(itertools.batched(protocols.list_fei_files("jpg"), 2, strict=True))
    yale_paths = sorted(yale.glob("**/*E[+-]*.pgm"))
    yield "Yale B", [list(paths) for _, paths in itertools.groupby(yale_paths, lambda p: p.parent)]
    lfw_groups = [paths[:10] for paths in protocols.list_lfw_photos().values() if len(paths) >= 10]
    yield "LFW, 158 people", lfw_groups
    yield (
        "LFW, 158 people, the central half at 400x400",
        [
            [Image.open(path).resize((400, 400), box=(62, 62, 187, 187)) for path in paths[:4]]
            for paths in lfw_groups
        ],
    )
    yield (
        "synthetic, 400x400",
        list(qf.datasets.make_faces(100, 4, (400, 400)).images.reshape(100, 4, 400, 400)),
    )


def compose_scene(backgrounds, heads, size, head_width, random):
    if backgrounds:
        scene = backgrounds[random.integers(len(backgrounds))].resize(size)
    else:
        scene = draw_background(size, random)
    if width := round(head_width * min(size)):
        head = Image.fromarray(random.choice(heads)).resize((width, width * 112 // 92))
        corner = np.subtract(size, head.size) * random.uniform(0.3, 0.7, 2)
        scene.paste(head, corner.astype(int).tolist())
    return scene


if __name__ == "__main__":
    print("| rejected | single images | groups | the entire set |\n|---|---|---|---|")
    for set_name, crop_groups in iterate_crop_sets():
        print_rejections(set_name, crop_groups)
    photos = [
        photo.convert("L")
        for directory in sys.argv[1:]
        for photo in map(Image.open, sorted(Path(directory).glob("*.jpg")))
    ]
    orl_heads = qf.load_faces(protocols.find_dataset_path("orl")).images
    generator = np.random.default_rng(1)
    for scene_size in SCENE_SIZES:
        scene_groups = [
            [compose_scene(photos, orl_heads, scene_size, width, generator) for _ in range(3)]
            for width in HEAD_WIDTHS
            for _ in range(TRIAL_COUNT)
        ]
        print_rejections("scenes, {}x{}".format(*scene_size), scene_groups)
