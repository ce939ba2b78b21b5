# Shared by the scripts in this folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export PATH=$PWD/.venv/bin:$PATH
export OPPROF_LLAMA_CPP=${OPPROF_LLAMA_CPP:-$PWD/build/llama.cpp}

step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }

# Installs those of the given Debian packages that are missing.
need_debian_packages() {
  local missing=() package as_root=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# need_conda_packages FOLDER FILE PACKAGE...: installs them from conda-forge, unless FOLDER has FILE already.
need_conda_packages() {
  local folder=$1 file=$2
  shift 2
  [ ! -e "$folder/$file" ] || return 0
  command -v micromamba >/dev/null || { echo "Install micromamba, to get $*." >&2; return 1; }
  micromamba create -y -q -p "$folder" -c conda-forge "$@" >/dev/null
}

# run_parts PART... -- CHOSEN...: runs the chosen functions, or all of them. One that fails stops no other.
run_parts() {
  local parts=() failed=() part
  while [ "$1" != -- ]; do parts+=("$1") && shift; done
  shift
  [ $# -gt 0 ] || set -- "${parts[@]}"
  for part in "$@"; do
    [[ " ${parts[*]} " == *" $part "* ]] || { echo "There is no part '$part'; choose from ${parts[*]}." >&2; exit 2; }
  done
  for part in "$@"; do
    # Not as the condition of `if` or `||`, inside which bash ignores `set -e`.
    set +e
    (set -e; "$part")
    [ $? = 0 ] || failed+=("$part")
    set -e
  done
  [ ${#failed[@]} = 0 ] || { step "Failed: ${failed[*]}"; exit 1; }
  step "Passed"
}
