"""No #include in the C++ core refers to a higher layer."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1] / "cpp"
LAYERS = ["support", "simd", "imaging", "regions", "descriptors", "matching", "models"]


def get_layer_index(path):
    if path.is_relative_to(ROOT / "src"):
        return LAYERS.index(path.relative_to(ROOT / "src").parts[0])
    # A public header belongs to the layer that implements it; a header-only one to the lowest.
    return max(map(get_layer_index, ROOT.glob(f"src/*/{path.stem}.cpp")), default=0)


def test_includes_do_not_refer_to_higher_layers():
    paths = [*ROOT.glob("src/**/*.[ch]pp"), *ROOT.glob("include/**/*.hpp")]
    assert len(paths) > 50
    for path in paths:
        for name in re.findall(r'#\s*include\s*(?:"|<(?=quadface/))(.+?)[">]', path.read_text()):
            target = (
                ROOT / ("include" if name.startswith("quadface/") else "src") / name
            ).resolve()
            assert target.is_file(), f"{path} must include {name} by its full path"
            assert get_layer_index(target) <= get_layer_index(path), f"{path} includes {name}"
