name: hookrace
description: Put admission webhooks through their races on a kind cluster, and publish the report.
branding:
  icon: activity
  color: orange

# Generated from Config by scripts/action_inputs.py.
inputs:
  manifests:
    description: 'For `hookrace check`: Files, folders, a kustomization, or a chart or its URL. One to a line.'
  install:
    description: 'For `hookrace run`: Run on your own install, as `check` reads it, and not the toy. One to a line.'
  probe:
    description: Objects of your own to probe with. One to a line.
  workload:
    description: 'For `hookrace run`: What to deploy beside the install. Default: made from the probes.'
  then:
    description: 'For `hookrace check`: A part of the install that is applied once the rest is up. One to a line.'
  from:
    description: 'For `hookrace check`: The release to upgrade from. Default: this one. One to a line.'
  image:
    description: Run this image, and not the stand-in. One to a line.
  registered:
    description: 'For `hookrace check`: The configurations that the server registers for itself.'
  tool:
    description: 'The tool that installs it. Default: helm for a chart, or else kubectl.'
  chart-version:
    description: The version of a chart that is given by its URL.
  namespace:
    description: The namespace for the install's objects that name none.
  values:
    description: A chart's values file, as for helm. One to a line.
  helm-set:
    description: A chart's value, as for helm's --set. One to a line.
  release:
    description: 'The name of a chart''s release. Default: release.'
  helm-bin:
    description: A helm to use instead of the pinned one.
  pull:
    description: Pull every image of the install, and run them all for real. `true` or `false`.
  only:
    description: 'For `hookrace check`: The situations to run. Default: all of them. One to a line.'
  platform:
    description: 'For `hookrace check`: aks or gke, to warn of what matters only there, or none. One to a line.'
  nodes:
    description: 'For `hookrace check`: Run on N workers, in different zones. Default: one node for all.'
  shard:
    description: Run only the I-th of N equal parts.
  prove-fixes:
    description: 'For `hookrace check`: Check again, with the fixes applied. `true` or `false`.'
  keep-cluster:
    description: 'For `hookrace check`: Leave the worst finding''s cluster to look at. For `hookrace run`: Keep the cluster for later runs, as `hookrace up` does. `true` or `false`.'
  scenarios:
    description: 'For `hookrace run`: Scenario names or Python files. One to a line.'
  set:
    description: 'For `hookrace run`: Replace a parameter''s values. One to a line.'
  repeat:
    description: 'For `hookrace run`: Run each variant N times, and report rates. Default: 1.'
  jitter:
    description: 'For `hookrace run`: Move each delay by up to this much, either way.'
  seed:
    description: 'For `hookrace run`: Replay the --jitter of an earlier run.'
  jobs:
    description: 'For `hookrace run`: Variants at a time. Default: 16 a core.'
  kubernetes-version:
    description: '1.29 to 1.37. Default: that of --kind-image, or 1.34.'
  kind-image:
    description: A node image, or 'local' to build one.
  kind-bin:
    description: A kind to use instead of the pinned one.
  kind-kubectl-bin:
    description: A kubectl to use instead of the pinned one.
  aggregator-routing:
    description: 'For `hookrace run`: Whether the API server calls a webhook''s pods directly (the default), or through kube-proxy. `true` or `false`.'
  fail-on:
    description: 'For `hookrace check`: Exit 1 at this severity: info, warning, error or never. Default: error. For `hookrace run`: Exit 1 at this verdict or a worse one.'
  out:
    description: 'Where result.json and the reports go. Default: hookrace-out.'
    default: hookrace-out
  verbose:
    description: 'For `hookrace check`: Show all, and not only the findings. `true` or `false`.'
  config:
    description: 'For `hookrace check`: The settings file. Default: hookrace.toml, or else pyproject.toml. For `hookrace run`: Run on the [[release]] tables of this settings file.'
  profile:
    description: 'For `hookrace check`: Only this profile of the settings. Default: all of them. One to a line.'
  artifact-name:
    description: The name of the uploaded report, unique within the workflow run. Empty to upload nothing.
    default: hookrace-report

outputs:
  out:
    description: The folder that holds the report.
    value: ${{ inputs.out }}
  sarif:
    description: The findings as SARIF, for github/codeql-action/upload-sarif.
    value: ${{ inputs.out }}/findings.sarif

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false # the caller's Python stays as it was

    - id: install
      name: Install hookrace
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # Outside /opt/hostedtoolcache, this Python cannot find its libpython: actions/setup-python#871.
        libraries=${PYTHON%/*/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        export LD_LIBRARY_PATH=$libraries
        venv=$(mktemp -d "$RUNNER_TEMP/hookrace.XXXXXX")
        "$PYTHON" -I -m venv "$venv"
        "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        # hashFiles() sees only the workspace, and the action is checked out elsewhere.
        pins=$(cat "$GITHUB_ACTION_PATH"/src/hookrace/machine/pins/*.json | sha256sum | cut -c1-32)
        tools=${HOOKRACE_CACHE:-$HOME/.cache/hookrace}/tools
        # A self-hosted runner may still have users' images here, and pull requests can read what is cached.
        rm -rf "$tools"/pulled-*
        {
          echo "python=$venv/bin/python"
          echo "libraries=$libraries"
          echo "pins=$pins"
          echo "tools=$tools"
        } >> "$GITHUB_OUTPUT"

    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.install.outputs.tools }}
        key: hookrace-public-tools-${{ runner.os }}-${{ runner.arch }}-${{ steps.install.outputs.pins }}-${{ inputs.kubernetes-version }}

    - id: run
      name: Run hookrace
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        LD_LIBRARY_PATH: ${{ steps.install.outputs.libraries }}
        HOOKRACE_ACTION_INPUTS: ${{ toJSON(inputs) }}
      run: |
        status=0
        # -P keeps the caller's checkout off Python's path.
        "$PYTHON" -P -m hookrace.cli.action || status=$?
        echo "status=$status" >> "$GITHUB_OUTPUT"
        exit "$status"

    # Saved by hand: actions/cache saves nothing in a job that a finding has failed.
    - if: always() && steps.cache.outputs.cache-hit != 'true' && (steps.run.outputs.status == '0' || steps.run.outputs.status == '1')
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.install.outputs.tools }}
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - if: always() && inputs.artifact-name != '' && inputs.out != ''
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact-name }}
        # The folder may be hidden itself. What is hidden inside it, such as .git or .env, stays out.
        include-hidden-files: true
        path: |
          ${{ inputs.out }}
          !${{ inputs.out }}/**/.*
        if-no-files-found: warn
