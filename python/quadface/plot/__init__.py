"""The figures of both papers, and others. Each function takes and returns Matplotlib axes.

Series differ in marker and line style as well as in colour, so every figure reads in greyscale.
"""

lazy from .axes import save_figure
lazy from .charts import cmc, comparison, confusion, roc, threshold_sweep
lazy from .faces import draw_faces
lazy from .maps import basis_images, evidence, regions, relevance, strips

__all__ = [
    "basis_images",
    "cmc",
    "comparison",
    "confusion",
    "draw_faces",
    "evidence",
    "regions",
    "relevance",
    "roc",
    "save_figure",
    "strips",
    "threshold_sweep",
]
