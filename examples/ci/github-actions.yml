# Save as .github/workflows/performance.yml in a fork of Weir.
name: performance
on: pull_request
permissions:
  contents: read

jobs:
  gate:
    runs-on: self-hosted # Debian, with Python 3.15 and GCC 16
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the base revision is built too
      - run: make
      - name: Compare the pull request with its base
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: >-
          .venv/bin/weir ab gate --base "$BASE" --new HEAD --budget 5min
          --out results/gate --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: performance
          path: results/gate
