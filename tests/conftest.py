import matplotlib
import numpy as np
import pytest

import protocols
import quadface as qf
from quadface import _core

matplotlib.use("agg")


@pytest.fixture(params=qf.instruction_sets())
def instruction_set(request):
    usual = qf.instruction_set()
    _core.use_instruction_set(request.param)
    yield request.param
    _core.use_instruction_set(usual)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def faces():
    """Synthetic: 12 people, 4 photos each."""
    made = qf.datasets.make_faces(12, 4, size=(48, 40))
    made.images.flags.writeable = False
    return made


@pytest.fixture(
    params=[
        qf.QuadtreeLBPClassifier(0.5, merge=True, min_size=4),
        qf.SubspaceClassifier("lda", qf.Regions.strips((48, 40), 3, overlap=0.5)),
        qf.FaceClassifier(),
        qf.FaceRecognizer(),
    ],
    ids=lambda model: type(model).__name__,
)
def classifier(request):
    """Each estimator that labels images, unfitted."""
    return type(request.param)(**request.param.get_params())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except protocols.DatasetNotFoundError as missing:
        pytest.skip(str(missing))
