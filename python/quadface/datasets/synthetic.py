"""Synthetic faces for the demo and the tests. They show that code works, not how well."""

import numpy as np

from .. import _core
from ..imaging.resampling import resize
from ..io.faces import Faces
from ..support.arguments import Array, Shape, check_integer, check_shape

_EXPRESSIONS = ("neutral", "smiling")


def make_faces(
    n_people: int = 40, n_photos: int = 4, size: Shape = (128, 128), seed: int = 0
) -> Faces:
    """Draw synthetic faces, person by person, alternately neutral and smiling.

    An image does not depend on `n_people` or `n_photos`.

    Parameters
    ----------
    n_people : int
        The number of people.
    n_photos : int
        The number of images of each person.
    size : tuple of int
        The (height, width) of each image, in pixels.
    seed : int
        The seed of the random generator.

    Returns
    -------
    Faces
        Grey uint8 crops. `labels` is the expression and `subjects` the person.

    Raises
    ------
    ValueError
        If a count or `size` is not positive, or `seed` is negative.

    Examples
    --------
    >>> faces = make_faces(2, 2, size=(64, 48))
    >>> faces.images.shape, faces.labels.tolist()[:2], faces.subjects.tolist()
    ((4, 64, 48), ['neutral', 'smiling'], ['person1', 'person1', 'person2', 'person2'])
    """
    person_count = check_integer(n_people, "n_people")
    photo_count = check_integer(n_photos, "n_photos")
    shape, seed = check_shape(size, "size"), check_integer(seed, "seed", 0)
    _core.require_result_fits(float(person_count * photo_count * shape[0] * shape[1]))
    images = np.empty((person_count, photo_count, *shape), np.uint8)
    for person in range(person_count):
        random = np.random.default_rng([seed, person])
        traits = random.uniform(-1, 1, 12).tolist()
        skin = sum(
            depth * resize(random.standard_normal((cells, cells), np.float32), shape)
            for cells, depth in ((9, 9), (28, 6))
        )
        for photo in range(photo_count):
            images[person, photo] = _draw_face(
                shape, traits, np.asarray(skin), photo % 2 == 1, random
            )
    labels = np.tile(np.resize(_EXPRESSIONS, photo_count), person_count)
    subjects = np.repeat([f"person{person + 1}" for person in range(person_count)], photo_count)
    return Faces(images.reshape(-1, *shape), labels, subjects)


def _draw_face(
    shape: Shape, traits: list[float], skin: Array, smiling: bool, random: np.random.Generator
) -> Array:
    jaw, brow, gaze, eye, nose, lips, chin, tone, hair, fringe, bushy, level = traits
    y_shift, x_shift, light, mood = random.uniform(-1, 1, 4).tolist()
    y = np.linspace(0, 1, shape[0], dtype=np.float32)[:, None] + 0.012 * y_shift
    x = np.linspace(-0.5, 0.5, shape[1], dtype=np.float32) + 0.012 * x_shift

    def compute_ellipse_mask(dx: Array, dy: Array, width: float, height: float) -> Array:
        return np.clip(2.5 * (1.2 - (dx / width) ** 2 - (dy / height) ** 2), 0, 1)  # type: ignore[no-any-return]

    head = compute_ellipse_mask(x, y - 0.42, 0.48 + 0.04 * jaw, 0.6 + 0.04 * chin)
    face = (
        160
        + 25 * tone
        + skin
        - (90 + 30 * hair) * compute_ellipse_mask(x, y + 0.1, 0.6, 0.14 + 0.05 * fringe)
    )
    from_eye, eye_line = abs(x) - 0.235 - 0.025 * gaze, y - 0.26 - 0.02 * level
    face += 45 * compute_ellipse_mask(
        from_eye, eye_line, 0.085 + 0.015 * eye, 0.03 if smiling else 0.036
    )
    face -= 150 * compute_ellipse_mask(from_eye, eye_line, 0.032, 0.032)
    face -= 70 * compute_ellipse_mask(
        from_eye, eye_line + 0.1 + 0.02 * brow - 1.5 * from_eye**2, 0.12, 0.018 + 0.007 * bushy
    )
    face -= 45 * compute_ellipse_mask(
        abs(x) - 0.05 - 0.012 * nose, y - 0.56 - 0.02 * nose, 0.035, 0.02
    )
    smile = (1.6 if smiling else 0.2) + 0.5 * mood
    mouth_line, mouth = y - 0.76 - 0.015 * chin + smile * x**2, 0.15 + 0.02 * lips + 0.035 * smile
    face -= 75 * compute_ellipse_mask(x, mouth_line, mouth, 0.028 + 0.014 * smile)
    if smiling:
        face += 110 * compute_ellipse_mask(x, mouth_line, 0.75 * mouth, 0.008 * smile + 0.004)
    pixels = (70 + head * (face - 70)) * (1 + 0.35 * light * x) + 2.5 * random.standard_normal(
        shape, np.float32
    )
    return np.clip(pixels, 0, 255)  # type: ignore[no-any-return]
