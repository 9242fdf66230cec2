name: hookrace
description: Put admission webhooks through their races on a kind cluster, and publish the report.
branding:
  icon: activity
  color: orange

inputs:
  manifests:
    description: Files or folders for `hookrace check`, one to a line. Give this, `config` or `scenarios`.
  only:
    description: With `manifests`, the situations to cause, separated by commas.
  then:
    description: With `manifests`, the parts that are applied once the rest is up, one to a line, in order.
  from:
    description: With `manifests`, the release to upgrade from, as paths (one to a line) or git:REF.
  registered:
    description: With `manifests`, the file of the configurations that the server registers for itself.
  values:
    description: For a chart, values files, one to a line.
  helm-set:
    description: For a chart, a KEY=VALUE to a line.
  release:
    description: For a chart, the name of the release.
  chart-version:
    description: For a chart that is given by its URL, its version.
  helm-bin:
    description: For a chart, a helm to use instead of the pinned one.
  tool:
    description: How the input is installed. `kubectl`, `kubectl-server-side`, `helm`, `argocd` or `flux`.
  nodes:
    description: With `manifests`, the number of workers.
  platform:
    description: With `manifests`, `aks` or `gke` to warn of what matters only there. One to a line.
  namespace:
    description: With `manifests` or `install`, the namespace for objects that name none.
  scenarios:
    description: Scenario names or Python files for `hookrace run`, one to a line.
  install:
    description: With `scenarios`, the files or folders of your own install to run them on, one to a line.
  workload:
    description: With `install`, the file of the workload to admit.
  image:
    description: Your own images to run in place of stand-ins, one to a line.
  pull:
    description: "`true` to pull every image of the install, and run them all for real."
  probe:
    description: Files of objects to send as probes, one to a line.
  set:
    description: With `scenarios`, a NAME=VALUE[,VALUE...] to a line.
  repeat:
    description: With `scenarios`, how many times to run each variant.
  jobs:
    description: With `scenarios`, how many variants to run at once.
  shard:
    description: The share of the situations or variants to run, as I/N.
  jitter:
    description: With `scenarios`, how far to move each delay.
  seed:
    description: With `scenarios`, the seed of an earlier run's jitter.
  aggregator-routing:
    description: With `scenarios`, `false` to call webhooks through kube-proxy.
  prove-fixes:
    description: With `manifests`, `true` to check again with the fixes applied.
  config:
    description: The file of settings, releases and accepted findings.
  profile:
    description: With `config`, the profiles to check, one to a line. All of them by default.
  verbose:
    description: With `manifests`, `true` to print all, and not only the findings.
  keep-cluster:
    description: "`true` to leave a cluster for later steps."
  kind-image:
    description: The node image.
  kind-bin:
    description: A kind to use instead of the pinned one.
  kind-kubectl-bin:
    description: A kubectl to use instead of the pinned one.
  fail-on:
    description: The severity (`manifests`, default error) or verdict (`scenarios`, default none) that fails the step.
  kubernetes-version:
    description: The version of Kubernetes to run.
  out:
    description: The folder for the report.
    default: hookrace-out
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
