#!/usr/bin/env bash
# Builds the wheel for glibc 2.17 and later, with the tools of a virtual environment.
# usage, from the top of the checkout: build_wheel.sh VENV DIRECTORY
set -euo pipefail
PATH=$(realpath "$1/bin"):$PATH

# Ninja would not notice that a library has been upgraded. ccache saves the time.
rm -rf build/wheel
MANYLINUX=ON CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) \
  python -m pip wheel --no-deps --wheel-dir build/wheel/untagged .
# It gives the wheel its tag only if that is true.
python -m auditwheel repair --plat "manylinux_2_17_$(uname -m)" --only-plat --wheel-dir "$2" \
  build/wheel/untagged/*.whl
