# Copy to .github/workflows/. It expects strideck's source in strideck/ (a submodule will do) and
# the kernel specs in kernels/. On hosted runners OpenCL kernels run on PoCL; for a GPU, give the
# sweep job the label of your own runners.
name: Nightly kernel sweep
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency: strideck-nightly

jobs:
  # Last night's report, fetched once so that every shard has the same one. With no cache, it is
  # strideck-baseline.json from the repository, or else an empty report.
  baseline:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: report.json
          key: strideck-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: strideck-
      - run: |
          if [ -f report.json ]; then cp report.json baseline.json
          elif [ -f strideck-baseline.json ]; then cp strideck-baseline.json baseline.json
          else echo '{"strideck": 1, "findings": []}' > baseline.json
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: baseline
          path: baseline.json

  sweep:
    needs: baseline
    runs-on: ubuntu-latest
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - run: make -C strideck setup all
      - uses: actions/download-artifact@v4
        with:
          name: baseline
      # A shard exits 0 on findings: the merge job judges.
      - run: >-
          strideck/build/strideck run kernels --preset nightly --seed ${{ github.run_number }}
          --shard ${{ matrix.shard }}/${{ strategy.job-total }} --baseline baseline.json
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: strideck-report.*-of-*.json

  merge:
    needs: sweep
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - run: make -C strideck setup all
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      # Fails on a new finding (1) and on a missing shard (3), after it has written its files.
      - run: >-
          strideck/build/strideck merge strideck-report.*-of-*.json --baseline baseline.json
          --json report.json --html report.html --junit junit.xml --markdown summary.md
          --annotations annotations.txt
      - if: ${{ !cancelled() && hashFiles('summary.md') != '' }}
        run: cat summary.md >> "$GITHUB_STEP_SUMMARY"
      # Puts each new finding beside its line of source.
      - if: ${{ !cancelled() && hashFiles('annotations.txt') != '' }}
        run: cat annotations.txt
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: |
            report.json
            report.html
            junit.xml
      # Tomorrow's baseline, so a finding fails one night. Without this step it fails every night,
      # until it is fixed or committed in strideck-baseline.json.
      - if: ${{ !cancelled() && hashFiles('report.json') != '' }}
        uses: actions/cache/save@v4
        with:
          path: report.json
          key: strideck-${{ github.run_id }}-${{ github.run_attempt }}
