# The whole suite at both ends of what pyproject.toml declares.
name: Tests

on:
  push:
    branches: [main]
  pull_request:
  # A release of transformers can break the class while nothing changes here.
  schedule:
    - cron: "17 5 * * 1,4"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: oldest, python: "3.11" }
          - { name: newest, python: "3.14" }
    runs-on: ubuntu-latest
    container:
      # Debian 12 has the Unicode test file of the version that the package pins.
      image: python:${{ matrix.python }}-bookworm
      # The tests of Ray and of a full disk make namespaces, and would skip without this.
      options: --privileged
    timeout-minutes: 60
    env:
      HF_TRIE_STRICT: "ON"
      PIP_NO_CACHE_DIR: "1" # Or else torch and its CUDA libraries are on the disk twice.
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: |
          apt-get update
          apt-get install --yes --no-install-recommends chromium chromium-driver iproute2 unicode-data
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: |
          micromamba create --yes --prefix /opt/llama --channel conda-forge 'llama.cpp=*=cpu*'
          ln -s /opt/llama/bin/llama-server /opt/llama/bin/llama-tokenize /usr/local/bin
      - run: unshare --map-root-user --net --mount true # Fails where those tests would skip.
      - if: matrix.name == 'oldest'
        run: echo "PIP_CONSTRAINT=$PWD/.ci/oldest.txt" >>"$GITHUB_ENV"
      # The upgrade comes after the usual install, so that no package's upper bound can undo it.
      - if: matrix.name == 'newest' && github.event_name == 'schedule'
        run: |
          scripts/test --version
          .venv/bin/python -m pip install --upgrade --pre transformers
      - run: scripts/test
