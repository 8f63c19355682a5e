import subprocess
import sys

import pytest

SCRIPT = """
import resource, numpy as np, quadface as qf
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
images = np.random.default_rng(0).integers(256, size=(10_000, 32, 32), dtype=np.uint8)
lbp, few, y = qf.LBP(16, 2, "circle", "none"), images[:100], np.arange(100) % 2
for call in (
    lambda: qf.FaceClassifier().fit(images, np.arange(10_000) // 2),
    lambda: qf.QuadtreeLBPClassifier(regions=16, lbp=lbp).fit(few, y),
    lambda: qf.LBPFeatures(16, lbp=lbp).fit_transform(few),
    lambda: qf.evaluation.quadtree_study(few, y, range(100), lbp=lbp, folds=2),
):
    try:
        call()
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS is enforced on Linux only")
def test_work_that_exceeds_the_memory_limit_is_refused_with_the_figure():
    process = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    messages = process.stdout.splitlines()
    assert len(messages) == 4, process.stderr
    assert all("GB of memory, but this process can use" in message for message in messages)
    assert "5000 classes" in messages[0]
    assert all("256 regions of 65536 bins" in message for message in messages[1:])
