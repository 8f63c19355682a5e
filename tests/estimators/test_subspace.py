import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import quadface as qf

STRIPS = qf.Regions.strips((48, 40), 4)
METHODS = ["pca", "lda", "ica", "lbp"]


@pytest.mark.parametrize(
    ("metric", "name"), [("euclidean",) * 2, ("cosine",) * 2, ("manhattan", "cityblock")]
)
def test_whole_face_pca_is_nearest_neighbour_in_scikit_learns_space(faces, metric, name):
    rows = faces.images.reshape(48, -1).astype(float)
    pca = PCA(11, svd_solver="full").fit(rows[::4])
    model = qf.SubspaceClassifier(metric=metric).fit(faces.images[::4], range(12))
    expected = cdist(pca.transform(rows[1::4]), pca.transform(rows[::4]), name)
    assert_allclose(model.distances(faces.images[1::4])[0], expected, rtol=1e-4)
    assert_array_equal(model.rank(faces.images[1::4], 12).labels, expected.argsort(axis=1))
    assert_allclose(model.basis_images().reshape(11, -1), pca.components_, atol=1e-7)


@pytest.mark.parametrize("fusion", ["borda", "vote", "sum"])
def test_scores_are_the_fusion_of_the_regions_distances(faces, fusion):
    weights = [1, 2, 0, 0.5]
    model = qf.SubspaceClassifier("lbp", STRIPS, fusion, weights=weights).fit(
        faces.images[::2], faces.subjects[::2]
    )
    fused = qf.fuse(model.distances(faces.images[1::2]), fusion, weights)
    assert_allclose(model.rank(faces.images[1::2], 12).scores, np.sort(fused, axis=1)[:, ::-1])


@pytest.mark.parametrize("candidates", ["people", "images"])
@pytest.mark.parametrize("method", METHODS)
def test_renaming_or_reordering_people_changes_no_answer(faces, method, candidates, random):
    model = qf.SubspaceClassifier(method, STRIPS, "vote", candidates=candidates, metric="manhattan")
    gallery, people, probes = faces.images[::2], np.arange(24) // 2, faces.images[1::2, ::-1]
    before = model.fit(gallery, people).rank(probes, 12)
    order, names = random.permutation(24), random.permutation(12)
    after = model.fit(gallery[order], names[people[order]]).rank(probes, 12)
    assert_array_equal(after.labels, names[before.labels])
    assert_array_equal(after.scores, before.scores)


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_strip_duplicates_and_quadtrees_work(faces, method):
    images = faces.images[::4].repeat(2, axis=0)
    images[:, :12] = 7
    people = np.arange(24) // 2
    for regions in (STRIPS, qf.Regions.quadtree(images.std(axis=0), 0.6, merge=True)):
        for metric in ("euclidean", "cosine"):
            assert (
                qf.SubspaceClassifier(method, regions, metric=metric)
                .fit(images, people)
                .score(images, people)
                == 1
            )


def test_what_cannot_be_learned_says_what_to_do(faces):
    assert qf.SubspaceClassifier("ica").fit(faces.images[:8:4], [0, 1]).predict(
        faces.images[4]
    ) == [1]
    with pytest.raises(ValueError, match="two or more images"):
        qf.SubspaceClassifier("lda").fit(faces.images[::4], range(12))
    with pytest.raises(ValueError, match="do not differ"):
        qf.SubspaceClassifier().fit(faces.images[[0, 0]], [0, 1])
    with pytest.raises(ValueError, match=r"\(48, 40\).*\(9, 9\)"):
        qf.SubspaceClassifier(regions=qf.Regions.grid((9, 9), 1, 1)).fit(faces.images, faces.labels)
