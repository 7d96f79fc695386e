# shellcheck shell=bash
# Sourced by every launcher: sets JAVA_HOME to a JDK 25 or later, or says how to get one.

is_recent_jdk() {
  local major
  [[ -x $1/bin/javac && -r $1/release ]] || return 1
  major=$(sed -n 's/^JAVA_VERSION="\([0-9]*\).*/\1/p' "$1/release")
  ((${major:-0} >= 25))
}

find_jdk() {
  local javac on_path='' candidate
  if javac=$(command -v javac); then
    on_path=$(dirname "$(dirname "$(readlink -f "$javac")")")
  fi
  for candidate in "${JAVA_HOME:-}" "$on_path" /usr/lib/jvm/* /usr/java/* /opt/java/* /opt/*jdk* \
    /Library/Java/JavaVirtualMachines/*/Contents/Home "${HOME:-}"/.jdks/* \
    "${SDKMAN_DIR:-${HOME:-}/.sdkman}"/candidates/java/*; do
    if is_recent_jdk "$candidate"; then
      export JAVA_HOME=$candidate
      return 0
    fi
  done
  echo "Verbena needs a JDK 25 or later, and none is in JAVA_HOME, on PATH or in the usual folders." >&2
  echo "Install one (for example with 'sdk install java 25-tem'), or point JAVA_HOME at it." >&2
  return 1
}
