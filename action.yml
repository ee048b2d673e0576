name: trainbisect
description: Fail a pull request that slows or breaks training, or name each night the commit that did.
branding:
  icon: activity
  color: blue

inputs:
  mode:
    description: gate compares a change with its base. nightly measures new commits, and bisects each new step.
    default: gate
  bench:
    description: A benchmark of trainbisect.toml, or a built-in one. A nightly job takes several, with spaces between.
    default: ""
  arguments:
    description: Further arguments for `trainbisect compare` or `trainbisect run`. Quotes group words; nothing is expanded.
    default: ""
  base:
    description: What a gate compares HEAD with. By default, the base of the pull request, merge group or push.
    default: ""
  fail-if-inconclusive:
    description: Whether a gate that noise left unsettled fails too. One that compared nothing always does.
    default: "false"
  commits:
    description: How many of the newest commits a nightly job measures, where they have no results yet.
    default: "20"
  results:
    description: The folder of a nightly job's results, from the workspace.
    default: results
  site:
    description: Where a nightly job writes the site, from the workspace. Empty for no site.
    default: site
  machine:
    description: The machine's name in the results. A hosted runner has a new host name each time.
    default: github-${{ runner.os }}-${{ runner.arch }}
  working-directory:
    description: The folder that holds trainbisect.toml, in a clone of the project.
    default: .
  python:
    description: The Python, 3.10 or later, that trainbisect itself is installed with.
    default: python3
  cache:
    description: Whether to keep environments of public packages in GitHub's cache between jobs.
    default: "true"

outputs:
  verdict:
    description: Of a gate. It is no-regression, regression or inconclusive.
    value: ${{ steps.measure.outputs.verdict }}
  report:
    description: The path of the report in Markdown, which is also the job's summary.
    value: ${{ steps.measure.outputs.report }}

# No expression stands in a script. Each reaches it as a variable, so a title or a branch's name stays text.
runs:
  using: composite
  steps:
    - id: install
      name: Install trainbisect
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
        USE: ${{ inputs.working-directory }} ${{ inputs.bench }} ${{ inputs.arguments }}
        FILES: ${{ hashFiles('**/trainbisect.toml', '**/pyproject.toml', '**/setup.py', '**/setup.cfg', '**/*.lock', '**/pylock.toml', '**/requirements.txt') }}
      run: |
        tool="$RUNNER_TEMP/trainbisect"
        if [ ! -x "$tool/bin/trainbisect" ]; then
          "$PYTHON" -m venv "$tool"
          "$tool/bin/python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        fi
        # A saved cache never changes, and its environments point to the runner's interpreters. So the key expires.
        key=$(printf '%s\n' "$USE" "$FILES" "$(printenv ImageVersion)" "$(date -u +%Y-%m)" | cksum | cut -d ' ' -f 1)
        {
          echo "python=$tool/bin/python"
          echo "cache=${TRAINBISECT_CACHE:-$HOME/.cache/trainbisect}"
          echo "shared=$RUNNER_TEMP/trainbisect-public"
          echo "key=trainbisect-public-$RUNNER_OS-$RUNNER_ARCH-$key"
        } >> "$GITHUB_OUTPUT"

    # Not the tool's own cache, which holds logs, sources and private packages.
    - id: restore
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.install.outputs.shared }}
        key: ${{ steps.install.outputs.key }}

    - id: measure
      name: Measure
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        INPUTS: ${{ toJSON(inputs) }}
        SHARED: ${{ steps.install.outputs.shared }}
        MAY_SAVE: ${{ inputs.cache == 'true' && steps.restore.outputs.cache-hit != 'true' }}
        TRAINBISECT_CACHE: ${{ steps.install.outputs.cache }}
        TRAINBISECT_MACHINE: ${{ inputs.machine }}
      run: exec "$PYTHON" -I "$GITHUB_ACTION_PATH/scripts/action.py"

    # Also after a gate that failed, since its author will push again.
    - if: ${{ !cancelled() && steps.measure.outputs.save == 'true' }}
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.install.outputs.shared }}
        key: ${{ steps.install.outputs.key }}
