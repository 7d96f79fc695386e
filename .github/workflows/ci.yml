name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: '17 2 * * *'

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: ${{ github.event_name == 'schedule' && 360 || 90 }}
    # The rig needs Debian, and the system tests make namespaces.
    container:
      image: debian:bookworm
      options: --privileged --init
    steps:
      - run: apt-get update -qq && apt-get install -y -qq --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 25
      - run: .ci/${{ github.event_name == 'schedule' && 'full' || 'run' }}
