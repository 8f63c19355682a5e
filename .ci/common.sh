# Shared by run and full. Everything is built in a temporary directory, outside the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
export CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) SKBUILD_CMAKE_DEFINE=QUADFACE_WERROR=ON
if [ -z "${QUADFACE_DATA:-}" ] && [ -d ../shared/data ]; then
  export QUADFACE_DATA=$root/../shared/data
fi
if [ -z "${QUADFACE_MODELS:-}" ] && [ -d ../shared/models ]; then
  export QUADFACE_MODELS=$root/../shared/models
fi
export XDG_CACHE_HOME=$scratch/cache PIP_CACHE_DIR=${PIP_CACHE_DIR:-$HOME/.cache/pip}

step() { printf '\n== %s (%d s in)\n' "$1" "$SECONDS"; }

# debian_packages NAME...: installs those that are missing.
debian_packages() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# fresh_environment NAME
fresh_environment() {
  python3 -m venv "$scratch/$1"
  source "$scratch/$1/bin/activate"
}

# requirements GROUP...: those that pyproject.toml declares for build, run or an extra, one a line.
requirements() {
  python -c 'import sys, tomllib
settings = tomllib.load(open("pyproject.toml", "rb"))
groups = settings["project"]["optional-dependencies"]
groups.update(build=settings["build-system"]["requires"], run=settings["project"]["dependencies"])
for name in sys.argv[1:]:
    print(*groups[name], sep="\n")' "$@"
}

# Installs the build requirements, and what drives a build.
build_tools() {
  requirements build | pip install -q cmake ninja -r /dev/stdin
}

# build_core NAME [CMAKE OPTION...]: the C++ library and its tests, with no Python in them.
build_core() {
  cmake -S "$root" -B "$scratch/$1" -G Ninja -DQUADFACE_TESTS=ON -DQUADFACE_WERROR=ON "${@:2}"
  cmake --build "$scratch/$1"
}
