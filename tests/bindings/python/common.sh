# shellcheck shell=bash
# Sourced by the scripts beside it.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/setup.sh
source "$here/../../../scripts/setup.sh"

readonly PYTHON=/usr/bin/python3
export PYTHONDONTWRITEBYTECODE=1 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mapfile -t packages <"$here/packages"
install_build_packages "${packages[@]}"

# install_in VENV WHAT: pip, setuptools and numpy are the system's.
install_in() {
    rm -rf "$1"
    "$PYTHON" -m venv --system-site-packages --without-pip "$1"
    quietly "$1/bin/python" -m pip install --no-index --no-build-isolation "$2"
}

# build_package FOLDER ARGUMENT...
build_package() {
    quietly "$PYTHON" -m build --no-isolation --outdir "$@" "$root/bindings/python"
}

# run_tests VENV [ARGUMENT...]
run_tests() {
    env -C "$scratch" timeout 900 "$1/bin/python" -m unittest discover -s "$here" "${@:2}"
}
