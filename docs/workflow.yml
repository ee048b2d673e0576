# For .github/workflows/ in a project that has a trainbisect.toml. Before the first run:
#   - replace OWNER/trainbisect@COMMIT with where trainbisect is
#   - if your benchmark is not named train, as `init` names one for train.py, replace that too
#   - make an empty branch named benchmark-results
#   - under Settings, Pages, choose GitHub Actions as the source
name: Training benchmarks

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: benchmarks-${{ github.event.pull_request.number || 'nightly' }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/trainbisect@COMMIT
        with:
          bench: train

  nightly:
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
      - uses: OWNER/trainbisect@COMMIT
        timeout-minutes: 170 # leaves time to keep what was measured
        with:
          mode: nightly
          bench: train
          working-directory: source
      - name: Keep the results, also those of a sweep that stopped early
        if: ${{ !cancelled() }}
        working-directory: results
        run: |
          git add --all -- . ':!.writing.lock' ':!.set-aside'
          git diff --cached --quiet && exit 0
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com \
            commit --message "Add nightly results"
          git push
      - uses: actions/upload-pages-artifact@v4
        with:
          path: site

  pages:
    needs: nightly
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
