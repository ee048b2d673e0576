# For .github/workflows/ in a transformers repository. Before the first run:
#   - set the repository variable TRAINBISECT_INSTALL to what pip should install, such as git+https://HOST/OWNER/trainbisect
#   - make an empty branch named benchmark-results
#   - under Settings, Pages, choose GitHub Actions as the source
name: Training benchmarks

on:
  pull_request:
    paths: ["src/**", "setup.py", "pyproject.toml"]
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: benchmarks-${{ github.event.pull_request.number || 'nightly' }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  TRAINBISECT_INSTALL: ${{ vars.TRAINBISECT_INSTALL }}
  # Each runner has a new host name, and each name would start a series of its own.
  TRAINBISECT_MACHINE: github-ubuntu

jobs:
  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { device: cpu, precision: fp32 }
          - { device: xla-cpu, precision: fp16 }
    steps:
      - uses: actions/checkout@v5
        with:
          # HEAD is the pull request merged into its base branch, and HEAD^1 is that branch.
          fetch-depth: 2
          persist-credentials: false
      - run: pipx install "$TRAINBISECT_INSTALL"
      - name: Compare the pull request with its base
        env:
          DEVICE: ${{ matrix.device }}
          PRECISION: ${{ matrix.precision }}
        run: |
          status=0
          trainbisect compare HEAD^1 HEAD --repo . --bench mlm --device "$DEVICE" --precision "$PRECISION" \
            --markdown "$GITHUB_STEP_SUMMARY" || status=$?
          if [ "$status" = 3 ]; then
            echo "::warning::The comparison was inconclusive; the job summary says why."
            status=0
          fi
          exit "$status"

  sweep:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          path: source
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          path: results
          ref: benchmark-results
      - run: pipx install "$TRAINBISECT_INSTALL"
      - name: Measure the newest commits that have no results yet
        run: trainbisect run HEAD~50..HEAD --repo source --bench mlm --results results
      - name: Keep the results, also those of a sweep that stopped early
        if: ${{ !cancelled() }}
        working-directory: results
        run: |
          git add --all -- . ':!.writing.lock' ':!.set-aside'
          git diff --cached --quiet && exit 0
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com \
            commit --message "Add nightly results"
          git push
      - run: trainbisect publish --results results --repo source --output site
      - uses: actions/upload-pages-artifact@v4
        with:
          path: site

  pages:
    needs: sweep
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
