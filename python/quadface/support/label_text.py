"""The one rule for labels that are typed as text: in directory names, CSV cells and commands."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

# Zero-width spaces, direction marks and soft hyphens, which arrive with pasted text.
_INVISIBLE_CHARACTERS = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")


def normalize_label(name: str) -> str:
    """Return `name` in NFC, with single spaces between words and no invisible characters."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE_CHARACTERS.sub("", name)).split())


def compute_collision_key(label: object) -> str:
    text = unicodedata.normalize("NFKC", normalize_label(str(label))).casefold()
    text = text.rstrip(".,;").replace("_", " ").replace("\u2019", "'")
    return re.sub(r"^(-?[0-9]+)\.0$", r"\1", text)


def _build_collision_error(field_name: str, first: object, second: object) -> ValueError:
    return ValueError(
        f"the {field_name} values {first!r} and {second!r} differ only in case, width, type or "
        "punctuation: use identical spellings for one class, or rename one"
    )


def check_label_collisions(names: Iterable[str], field_name: str) -> None:
    """Raise ValueError if two of `names` are probably spellings of one label."""
    name_by_key: dict[str, str] = {}
    for name in sorted(map(str, names)):
        if (other := name_by_key.setdefault(compute_collision_key(name), name)) != name:
            raise _build_collision_error(field_name, other, name)


def resolve_label_texts(texts: Iterable[str], existing_labels: Iterable[Any]) -> list[Any]:
    """Return the label that each text denotes in a gallery that has `existing_labels`.

    A text denotes the existing label that prints as it, so "7" is the integer 7 if that is
    enrolled. Any other text is a new label. ValueError is raised if a text denotes two labels, or
    is new and collides with another label.
    """
    labels_by_text: dict[str, list[Any]] = {}
    for label in dict.fromkeys(existing_labels):
        labels_by_text.setdefault(normalize_label(str(label)), []).append(label)
    label_by_key = {
        compute_collision_key(text): labels[0] for text, labels in labels_by_text.items()
    }

    def resolve(text: str) -> Any:
        if not (normalized := normalize_label(text)):
            raise ValueError(f"a label must not be blank, but one is {text!r}")
        candidates = labels_by_text.get(normalized, [])
        if len(candidates) > 1 and all(isinstance(label, str) for label in candidates):
            candidates = [text] if text in candidates else candidates
        if len(candidates) > 1:
            raise ValueError(
                f"{text!r} could be the label {candidates[0]!r} or {candidates[1]!r}: remove one "
                "of them in Python"
            )
        if candidates:
            return candidates[0]
        other = label_by_key.setdefault(compute_collision_key(normalized), normalized)
        if other != normalized:
            raise _build_collision_error("label", other, normalized)
        return normalized

    return [resolve(str(text)) for text in texts]
