"""Write the synthetic photos of photos.md to the current directory, and run its commands.

Copy annotated/party.png to docs/annotated.png afterwards.
"""

import subprocess
from pathlib import Path

from PIL import Image, ImageOps

import quadface as qf

NAMES = ("Ana", "Bo", "Chloé", "Dev")
PHOTO_COUNT = 6
BACKGROUND = 110
# (person, left, top, side, roll in degrees). Person 4 is not enrolled.
PLACEMENTS = (
    (0, 20, 40, 190, 0),
    (4, 240, 80, 130, 0),
    (3, 400, 30, 170, 10),
    (1, 600, 110, 90, 0),
)

photos = qf.datasets.make_faces(5, PHOTO_COUNT).images.reshape(5, PHOTO_COUNT, 128, 128)
for name, images in zip(NAMES, photos, strict=False):
    Path("people", name).mkdir(parents=True)
    for index, image in enumerate(images[:-1], 1):
        ImageOps.expand(Image.fromarray(image), 40, BACKGROUND).save(f"people/{name}/{index}.png")
scene = Image.new("L", (720, 260), BACKGROUND)
for person, left, top, side, roll in PLACEMENTS:
    face = Image.fromarray(photos[person, -1]).resize((side, side))
    scene.paste(face.rotate(roll, Image.Resampling.BICUBIC, fillcolor=BACKGROUND), (left, top))
scene.save("party.png")
for command in ("enroll people.qfdb people", "identify people.qfdb party.png --annotate annotated"):
    subprocess.run(["quadface", *command.split()], check=True)
