# shellcheck shell=bash
# Sourced in the checkout by .ci/run and .ci/full: installs what they need on a Debian machine, and sets JAVA_HOME.

# With this set, ./build fails if it cannot compare the API with the last release.
export CI=true

as_root() {
  if ((EUID == 0)); then "$@"; else sudo env "JAVA_HOME=${JAVA_HOME:-}" "$@"; fi
}

install_packages() {
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

packages=(shellcheck git util-linux iproute2 gcc libc6-dev gcc-aarch64-linux-gnu libc6-dev-arm64-cross
  libibverbs-dev librdmacm-dev ibverbs-providers ibverbs-utils rdmacm-utils nftables tshark etcd-server redis-server
  openssl curl)
command -v mvn >/dev/null || packages+=(maven)
install_packages "${packages[@]}"

# shellcheck source=scripts/find-jdk.sh
source scripts/find-jdk.sh
if ! find_jdk 2>/dev/null; then
  if command -v micromamba >/dev/null; then
    micromamba create -y -q -p "$PWD/target/jdk" -c conda-forge 'openjdk>=25'
    export JAVA_HOME=$PWD/target/jdk/lib/jvm
  else
    install_packages openjdk-25-jdk-headless
    find_jdk
  fi
fi

# The rig installs its own packages on first use, which it cannot do from inside a test's network namespace.
as_root rig/rxe-vm -- true
