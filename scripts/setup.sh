# shellcheck shell=bash
# Sourced by the scripts beside it: installs what is missing, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=${FABSYNC_JOBS:-$(getconf _NPROCESSORS_ONLN)}

BUILD_PACKAGES=(gcc libc6-dev make autoconf automake libtool pkg-config libfabric-dev libxxhash-dev
    liblz4-dev libssl-dev libhwloc-dev libcjson-dev libfuse3-dev)

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Those and any others named. On a system that is not Debian's kin, configure says what is missing.
install_build_packages() {
    set -- "${BUILD_PACKAGES[@]}" "$@"
    if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
        command -v autoreconf >/dev/null ||
            die "install your system's equivalents of these, then run this again: $*"
        return
    fi
    local package missing=() as_root=()
    for package; do
        dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq || echo "Some package lists are stale; trying anyway." >&2
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "${missing[@]}"
}

# unpack_program PACKAGE PATH: takes one program out of a package, without installing that. For
# packages whose installation would start a server.
unpack_program() {
    local folder=$root/build/programs
    if command -v "${2##*/}" >/dev/null || ! command -v apt-get >/dev/null; then
        return
    fi
    echo "Unpacking ${2##*/} from $1"
    rm -rf "$folder/download" && mkdir -p "$folder/download"
    (cd "$folder/download" && apt-get download -qq "$1" && dpkg-deb --extract ./*.deb files) ||
        die "cannot download $1; as root, run: apt-get update"
    mv "$folder/download/files/$2" "$folder"
    rm -rf "$folder/download"
}

# Also what the tests need, and any others named.
install_test_packages() {
    local packages
    mapfile -t packages < <(sort -u "$root"/tests/*/packages)
    install_build_packages "${packages[@]}" "$@"
    export PATH=$PATH:$root/build/programs
    local package path
    while read -r package path; do
        unpack_program "$package" "$path" </dev/null
    done < <(sort -u "$root"/tests/*/programs)
}

# conda_environment FOLDER PACKAGE...: installs conda-forge's packages there, unless that is done.
conda_environment() {
    [[ $(cat "$1/.packages" 2>/dev/null) != "${*:2}" ]] || return 0
    command -v micromamba >/dev/null || die "${*:2} comes from conda-forge: put micromamba on PATH"
    rm -rf "$1"
    quietly micromamba create --yes --no-rc --root-prefix "$1-cache" --prefix "$1" \
        --override-channels --channel conda-forge "${@:2}"
    rm -rf "$1-cache"
    echo "${*:2}" >"$1/.packages"
}

# code_block LANGUAGE PAGE: the page's first block in that language.
code_block() {
    sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`\$/q;/^\`\`\`/!p}" "$2"
}

source_version() {
    sed -n 's/^AC_INIT(\[fabsync\], \[\([^]]*\)\].*/\1/p' "$root/configure.ac"
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || die "$* failed:"$'\n'"$output"
}

# build FOLDER 'TARGET...' [CONFIGURE_ARGUMENT...]
build() {
    local folder=$1 targets
    read -ra targets <<<"$2"
    shift 2
    echo "Building in $folder"
    [[ ! -e $root/config.status ]] || die "the source folder is configured; run make distclean there"
    [[ -x $root/configure ]] || quietly autoreconf -i "$root"
    mkdir -p "$folder"
    # A relative path keeps make working when the folder's own path has spaces.
    (cd "$folder" && quietly "$(realpath --relative-to=. "$root")/configure" "$@")
    quietly nice make -C "$folder" -j"$jobs" "${targets[@]}"
}
