# shellcheck shell=bash
# Sourced by the launchers, after they have set $root to the checkout.
# shellcheck disable=SC2154 # $root is theirs.

# shellcheck source=scripts/find-jdk.sh
source "$root/scripts/find-jdk.sh"

is_current() {
  [[ -f $2 && -z $(find "$root/pom.xml" "$root"/{core,netty,"$1"}/{pom.xml,src/main} -newer "$2" -print -quit) ]]
}

# Sets $jar to a module's runnable jar, and builds it first if its sources are newer.
build_if_stale() {
  local module=$1 folder=$root/$1/target/quick log
  jar=$folder/launch.jar
  is_current "$module" "$jar" && return
  mkdir -p "$folder" "$root/target"
  log=$folder/build.log
  (
    # Both ends of a test are often started at once.
    if command -v flock >/dev/null; then flock -w 900 9; fi
    is_current "$module" "$jar" && exit
    echo "Building Verbena's $module..." >&2
    touch "$folder/started"
    if ! "$root/build" -Dquick -Dassembly.skipAssembly -pl "$module" -am package </dev/null >"$log" 2>&1; then
      grep -m 5 -E 'ERROR|Verbena (needs|is built)' "$log" >&2
      echo "The build failed. All of its output is in $log." >&2
      exit 1
    fi
    # Renamed into place, because a JVM may be running the old one; dated so that an edit during the build counts.
    touch -r "$folder/started" "$folder/verbena-$module-all.jar"
    mv "$folder/verbena-$module-all.jar" "$jar"
  ) 9>"$root/target/launch.lock"
}
