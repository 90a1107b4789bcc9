# shellcheck shell=bash
# Programs that Debian lacks come from conda-forge, each at a fixed version.

# Puts the packages, given as NAME=VERSION, first on the PATH. They are installed under target/ at first use.
use_conda_packages() {
    local prefix
    prefix="$PWD/target/conda/$(cksum <<<"$*" | cut -d ' ' -f 1)"
    if [ ! -e "$prefix/complete" ]; then
        if ! command -v micromamba >/dev/null; then
            echo "$0 needs micromamba on the PATH, to install $* from conda-forge." >&2
            return 1
        fi
        rm -rf "$prefix"
        micromamba create --quiet --yes --no-deps --prefix "$prefix" --override-channels --channel conda-forge "$@"
        touch "$prefix/complete"
    fi
    PATH="$prefix/bin:$PATH"
}
