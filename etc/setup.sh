# shellcheck shell=bash
# Installs packages and builds retryd, for the scripts that source this file.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# require_version NAME LEAST VERSION_COMMAND...: stops unless the major version is at least that.
require_version() {
    local found
    found=$("${@:3}" 2>/dev/null) || found=
    [[ $found =~ [0-9]+ ]] && ((BASH_REMATCH[0] >= $2)) && return
    echo "found ${found:+version }${found:-nothing} as $3, but retryd needs $1 $2 or later" >&2
    exit 1
}

require_compiler() {
    require_version GCC 16 "${CC:-gcc}" -dumpversion
}

# is_installed 'a|b'
is_installed() {
    local choices
    IFS='|' read -ra choices <<<"$1"
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "${choices[@]}" 2>/dev/null) =~ (^| )installed ]]
}

# install_packages PURPOSE...: installs what is missing of those lines of etc/packages.
install_packages() {
    local purpose packages package missing=() as_root=()
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt-get here: what etc/packages lists is taken to be installed." >&2
        return
    fi
    while read -r purpose packages; do
        [[ " $* " == *" $purpose "* ]] || continue
        for package in $packages; do
            is_installed "$package" || missing+=("$package")
        done
    done <"$root/etc/packages"
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" "$root/etc/apt-install" "${missing[@]}" >&2
}

# Installs the npm packages of the tests in .build/node, unless they are there.
install_node_packages() {
    local folder=$root/.build/node
    require_version Node.js 26 node --version
    cmp -s "$root/tests/package-lock.json" "$folder/installed.json" && return
    mkdir -p "$folder"
    cp "$root"/tests/package{,-lock}.json "$folder"
    (cd "$folder" && npm ci --silent --ignore-scripts >&2 && cp package-lock.json installed.json)
}

generate_configure() {
    [[ -f $root/configure && -f $root/Makefile.in ]] || (cd "$root" && autoreconf --install >&2)
}

# configure_build NAME [OPTION...]: prepares .build/NAME, unless it is there with these options.
configure_build() {
    local folder=$root/.build/$1
    shift
    generate_configure
    [[ -f $folder/Makefile && -f $folder/options && $(<"$folder/options") == "$*" ]] && return
    rm -rf "$folder"
    mkdir -p "$folder"
    (cd "$folder" && ../../configure --quiet "$@" >&2 && echo "$*" >options)
}

# build NAME [OPTION...]: makes .build/NAME/retryd.
build() {
    configure_build "$@"
    make --silent --no-print-directory -j"$(nproc)" -C "$root/.build/$1" >&2
}
