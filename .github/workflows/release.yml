# Builds and tries a wheel for each desktop, and keeps it with the run. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          # Zig links against an old glibc, so that the wheel installs on older systems too.
          - { runner: ubuntu-latest, flags: --zig --compatibility manylinux_2_28 }
          - { runner: macos-latest }
          - { runner: windows-latest }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Build
        run: |
          rustup update stable
          pip install 'maturin[zig]'
          host-tools/python/build-wheel -- ${{ matrix.flags }}
      - name: Try it with no Rust
        run: |
          pip install target/wheels/*.whl
          cd "$RUNNER_TEMP"
          export RUSTC=absent TAZZINA_CACHE=empty-cache
          tazzina demo --host -o demo
          tazzina export demo/shapes.bin --core cortex-m4 -o library
          tazzina flash demo/shapes.bin --board nrf52840-dk -o firmware.hex
          python -c 'import tazzina; print(tazzina.load("demo/shapes.bin").evaluate()["accuracy"])'
      - name: Test it under QEMU
        if: runner.os == 'Linux'
        run: |
          firmware/setup
          tests/wheel/run --frameworks target/wheels/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ runner.os }}
          path: target/wheels/*.whl
          if-no-files-found: error
