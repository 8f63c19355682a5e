"""Counting the images that could not be loaded in the summary of a result."""

from dataclasses import replace

from ..evaluation import AttributeResult, IdentityResult, Result
from ..evaluation.results import Summary, tabulate_skipped
from ..io.faces import Faces


def summarize_result(result: Result, faces: Faces | None) -> Summary:
    """Each skipped image counts as one error, since no method could have labelled it."""
    summary = result._summarize()
    if faces is None or not faces.skipped:
        return summary
    count, data = len(faces.skipped), {}
    photos, errors = ("photo", "an error") if count == 1 else ("photos", "errors")
    headline = f"{summary.headline}, not counting {count} skipped {photos}"
    if isinstance(result, AttributeResult | IdentityResult):
        tested_count = len(set(result.probes.tolist()))
        accuracy = result.accuracy * tested_count / (tested_count + count)
        data = {"accuracy_including_skipped": accuracy}
        headline = (
            f"Accuracy {accuracy:.1%} with {count} skipped {photos} counted as {errors}. "
            f"On the {tested_count} tested photos: a{summary.headline[1:]}"
        )
    rows = tabulate_skipped(faces.skipped)
    return replace(
        summary, headline=headline, details=summary.details + rows, data=summary.data | data
    )
