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

need_llama_cpp() {
  [ ! -x "$OPPROF_LLAMA_CPP/bin/llama-bench" ] || return 0
  command -v micromamba >/dev/null || { echo "Install micromamba, or set OPPROF_LLAMA_CPP." >&2; return 1; }
  micromamba create -y -q -p "$OPPROF_LLAMA_CPP" -c conda-forge 'llama.cpp=9222=cpu*' >/dev/null
}
