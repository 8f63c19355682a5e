"""How often `compare_methods` finds a difference between equally good methods.

Run: python bench/false_positive_rate.py

The data is synthetic and seeded. Each method reads its own row of the images, and the rows are
identically distributed, with an offset per subject that makes one subject's errors correlated.
"""

import numpy as np
from scipy.stats import binomtest
from sklearn.base import BaseEstimator

from quadface.evaluation import compare_methods
from timing import print_table_heading, print_table_row

IMAGES_PER_SUBJECT = 8


class RowClassifier(BaseEstimator):
    """The nearest class mean on one row; the means are known, or learned from the training set."""

    def __init__(self, row, means):
        self.row, self.means = row, means

    def fit(self, images, y):
        learned = np.array([images[y == label, self.row].mean(axis=0) for label in (0, 1)])
        self.means_ = learned if self.means == "learned" else np.array([[120], [136]])
        return self

    def predict(self, images):
        return ((images[:, None, self.row] - self.means_) ** 2).sum(axis=2).argmin(axis=1)


def measure_false_positive_rate(means, method_count, subject_count, run_count):
    subjects = np.arange(subject_count).repeat(IMAGES_PER_SUBJECT)
    y = subjects % 2
    methods = {str(row): RowClassifier(row, means) for row in range(method_count)}
    rejections = []
    for seed in range(run_count):
        random = np.random.default_rng(seed)
        offsets = random.normal(0, 18, (subject_count, method_count, 6))[subjects]
        images = 120 + 16 * y[:, None, None] + offsets + random.normal(0, 16, offsets.shape)
        comparison = compare_methods(
            methods, images.clip(0, 255).astype(np.uint8), y, subjects, folds=5
        )
        first, second = (comparison.results[name].correct for name in "01")
        mcnemar = binomtest(int((first & ~second).sum()), int((first != second).sum()))
        is_significant = any(pair.is_significant for pair in comparison.differences)
        rejections.append((is_significant, mcnemar.pvalue <= 0.05))
    return dict(zip(("by subject", "McNemar by image"), np.mean(rejections, axis=0), strict=True))


if __name__ == "__main__":
    print_table_heading("means", "methods", "subjects", "by subject", "McNemar by image, one pair")
    for case in [
        ("fixed", 2, 40),
        ("fixed", 2, 200),
        ("learned", 2, 40),
        ("learned", 2, 200),
        ("learned", 4, 100),
    ]:
        rates = measure_false_positive_rate(*case, run_count=1000)
        print_table_row(*case, *(f"{rate:.1%}" for rate in rates.values()))
