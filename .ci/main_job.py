"""Names an ORL face in an uncropped photo and in a crop, through the installed command.

Synthetic faces are too alike for SFace to accept one, so this needs $QUADFACE_DATA/orl.
"""

import json
import os
import subprocess
from pathlib import Path

from PIL import Image


def identify_labels(gallery_path, image_path):
    subprocess.run(["quadface", "enroll", gallery_path, "people"], check=True)
    output = subprocess.check_output(["quadface", "identify", gallery_path, image_path, "--json"])
    return [result["label"] for result in json.loads(output)["results"]]


orl_directory = Path(os.environ["QUADFACE_DATA"], "orl")
for person in range(1, 11):
    directory = Path("people", f"s{person}")
    directory.mkdir(parents=True)
    for photo in range(1, 6):
        (orl_directory / f"s{person}/{photo}.pgm").copy_into(directory)
probe_path, scene = orl_directory / "s2/6.pgm", Image.new("RGB", (640, 480), (70, 70, 70))
scene.paste(Image.open(probe_path), (100, 200))
scene.paste(Image.open(orl_directory / "s30/1.pgm"), (400, 150))
scene.save("scene.png")

assert identify_labels("gallery.qf", probe_path) == ["s2"]
assert identify_labels("gallery.qfdb", "scene.png") == ["s2", None]
