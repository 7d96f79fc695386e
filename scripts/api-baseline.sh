# shellcheck shell=bash
# Builds the libraries of the commit that .mvn/api-baseline names, once, and sets $baseline to the folder with their jars.
# A checkout that lacks the commit, such as an archive or a shallow clone, leaves it empty. In CI that is a failure.
build_api_baseline() {
  local commit module
  commit=$(<.mvn/api-baseline)
  baseline=$PWD/target/api-baseline/$commit
  [[ ! -d $baseline ]] || return 0
  if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "The API cannot be compared with commit $commit, which this checkout lacks. Use a full git clone." >&2
    [[ -z ${CI:-} ]] || return 1
    baseline=
    return 0
  fi

  echo "Building the API's baseline, commit $commit..." >&2
  local sources=$baseline.sources
  rm -rf "$sources"
  mkdir -p "$sources/jars"
  git archive "$commit" | tar -x -C "$sources"
  cp .mvn/jvm.config "$sources/.mvn"
  "$sources/build" --quiet -Dquick -pl etcd,micrometer,netty -am package
  for module in core etcd micrometer netty; do
    cp "$sources/$module/target/quick/verbena-$module"-*.jar "$sources/jars/verbena-$module.jar"
  done
  mv "$sources/jars" "$baseline"
  rm -rf "$sources"
}
