import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import quadface as qf
from quadface import evaluation, plot


def draw_plot(function, *arguments, **options):
    ax = Figure().subplots()
    assert function(*arguments, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


def get_texts(texts):
    return [text.get_text() for text in texts]


@pytest.fixture(scope="module")
def comparison(faces):
    methods = {"$\\bad{$": qf.SubspaceClassifier(n_components=1), "all": qf.SubspaceClassifier()}
    return evaluation.compare_methods(methods, faces.images, faces.subjects, gallery=1)


def test_maps_draw_their_data_on_the_given_axes(faces):
    corner = qf.Regions((48, 40), [[0, 0, 0, 2, 2], [0, 2, 0, 4, 2]])
    assert (
        len(draw_plot(plot.regions, corner, faces.images, [1]).collections[0].get_segments()) == 12
    )
    assert get_texts(draw_plot(plot.strips, qf.Regions.strips((48, 40), 3)).texts) == list("123")
    assert draw_plot(plot.relevance, np.eye(4)).images[0].get_array().sum() == 4
    assert draw_plot(plot.evidence, -2 * np.eye(4)).images[1].get_clim() == (-2, 2)
    assert draw_plot(plot.basis_images, faces.images, 5).images[0].get_array().shape == (100, 126)


def test_rate_axes_end_at_one():
    assert draw_plot(plot.roc, [0.1, 1], [0.5, 1]).get_xscale() == "log"
    assert draw_plot(plot.roc, [0, 0, 1], [0, 1, 1]).get_xlim()[1] == 1
    assert 1 < draw_plot(plot.cmc, [1, 1]).get_ylim()[1] < 1.005


@pytest.mark.parametrize("length", [1, 3, 20, 500])
def test_rank_one_has_a_tick(length):
    ax = draw_plot(plot.cmc, {"_$\\bad{$": np.linspace(0.5, 1, length)})
    assert ax.get_xticks()[0] == 1
    assert ax.lines[0].get_xydata()[0].tolist() == [1, 0.5]


def test_confusion_matrices_show_counts_or_row_percentages():
    arguments = plot.confusion, [[3, 0], [1, 3]], ["$\\bad{$", 1]
    assert get_texts(draw_plot(*arguments).texts) == ["3", "1", "3"]
    assert get_texts(draw_plot(*arguments, normalize=True).texts) == ["100%", "25%", "75%"]


def test_the_curves_of_a_study_differ_without_colour(faces):
    study = evaluation.strips_study(faces.images, faces.subjects, counts=[2], overlaps=[0.5])
    lines = draw_plot(plot.cmc, study).lines
    assert len({(line.get_marker(), line.get_linestyle()) for line in lines}) == 15
    assert [tuple(line.get_ydata()) for line in lines] == [row.cmc for row in study.best()]
    assert len(draw_plot(plot.cmc, study, method="lda").lines) == 5


def test_comparisons_are_drawn_with_their_intervals(comparison):
    interval, point = draw_plot(plot.comparison, comparison).lines[:2]
    assert (point.get_xdata()[0], tuple(interval.get_xdata())) == comparison.rows[0][1:3]
    point = draw_plot(plot.comparison, comparison, differences=True).lines[-1]
    assert point.get_xdata()[0] == comparison.differences[0].difference
    assert get_texts(draw_plot(plot.cmc, comparison).get_legend().texts) == ["$\\bad{$", "all"]


def test_labels_are_not_passed_to_tex(comparison):
    with matplotlib.rc_context({"text.usetex": True}):
        ax = plot.comparison(comparison, Figure().subplots())
    assert not any(label.get_usetex() for label in ax.get_yticklabels())


def test_a_pdf_embeds_truetype_fonts(comparison, tmp_path):
    plot.save_figure(draw_plot(plot.comparison, comparison), tmp_path / "figure.pdf")
    content = (tmp_path / "figure.pdf").read_bytes()
    assert content.startswith(b"%PDF")
    assert b"/FontFile2" in content
