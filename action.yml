name: hookrace
description: Put admission webhooks through their races on a kind cluster, and publish the report.
branding:
  icon: activity
  color: orange

# Generated from Config by scripts/action_inputs.py.
inputs:
  manifests:
    description: 'For `hookrace check`: What to install: manifest files, folders of manifests, a kustomization, a Helm chart or a chart''s URL. Use - for standard input. Default: the manifests or [[release]] tables in the settings file. Write one value per line.'
  install:
    description: 'For `hookrace run`: Run the scenario on your own install: manifest files, a folder of manifests, a kustomization, a Helm chart or a chart''s URL. Use - for standard input. Default: the built-in sample webhook. Write one value per line.'
  probe:
    description: 'A manifest file with objects to send to your webhooks as dry-run test requests. Use it when hookrace cannot generate an object that a webhook matches. Default: only test requests that hookrace generates. Write one value per line.'
  workload:
    description: 'For `hookrace run`: A manifest file with a test app to deploy beside your install, so that the webhooks have requests to admit. Requires --install. Default: objects that hookrace generates to match the webhooks'' rules.'
  then:
    description: 'For `hookrace check`: Manifests to apply in a later step, once the webhook servers installed before them are ready and their webhooks answer. Several steps are applied in the order given. Default: no later steps. Write one value per line.'
  from:
    description: 'For `hookrace check`: The earlier version of your install, which the upgrade situation installs first and upgrades from: manifests, a chart, a chart''s URL, git:REF for the same paths at a git tag, branch or commit, or git:latest for the newest release tag before this commit. Default: upgrade from the current version to itself. Write one value per line.'
  image:
    description: 'A container image of your install to run for real: the name of an image in your container engine, or an archive from `docker save`. Default: unless --pull is given, each container is replaced by a stand-in, a small program that imitates a webhook server. Write one value per line.'
  registered:
    description: 'For `hookrace check`: A manifest file with the webhook configurations that your server creates at run time. Needed if they are not in your manifests and the real image does not run. Default: none.'
  tool:
    description: 'The tool that you deploy with, which decides how objects are applied, upgraded and deleted. Default: helm for a chart, otherwise kubectl.'
  chart-version:
    description: 'The version to download of a Helm chart that is given as a URL, such as 2.0.0. Not needed if the URL ends in :VERSION. Default: the latest version.'
  namespace:
    description: 'The namespace for objects that do not set metadata.namespace, and for a Helm release. Default: the namespace named default.'
  values:
    description: 'A values file for the Helm chart, as for `helm install --values`. Default: the chart''s own values. Write one value per line.'
  helm-set:
    description: 'Set one value of the Helm chart, as for `helm install --set`. Overrides --values. Default: none. Write one value per line.'
  release:
    description: 'The Helm release name to install the chart under. Default: the name `release`.'
  helm-bin:
    description: 'The path of the helm executable to use. Default: the Helm version that hookrace pins.'
  pull:
    description: 'Pull every container image of your install from its registry, and run the real images. Default: off, so each container without --image is replaced by a stand-in, a small program that imitates a webhook server. `true` or `false`.'
  skip-release:
    description: 'Leave out the releases whose name matches, such as ''monitoring-*'', and the releases that they declare. Their sources are not fetched, and the report lists them as not tested. Default: none. Write one value per line.'
  offline:
    description: 'Fetch no chart or repository, and use only the cache and the [sources] table of the settings file. Default: off, so remote charts and repositories are fetched with your own logins. `true` or `false`.'
  dry-run:
    description: 'For `hookrace check`: Start no cluster. Show what a check would install, assume and run, and the findings that can be read from the manifests. Default: off. `true` or `false`.'
  only:
    description: 'For `hookrace check`: The situations to run, separated by commas. A situation is one routine cluster event, such as a rollout or a node drain. Default: all situations. Write one value per line.'
  platform:
    description: 'For `hookrace check`: What you deploy to: aks, gke, eks-overlay (EKS with an overlay network), istio (a mesh with strict mutual TLS) or none. Enables warnings about problems that occur only there. Default: none, or aks if --only names enforcer. Write one value per line.'
  nodes:
    description: 'For `hookrace check`: The number of worker nodes, from 1. The workers are spread over zones. Situations that lose a node need this option. Default: a single node that runs the control plane and all pods.'
  shard:
    description: 'Split the run into N parts of similar duration and run only part I, such as 2/4. Use it for parallel CI jobs, and merge their results with `hookrace report`. Default: run everything.'
  prove-fixes:
    description: 'For `hookrace check`: Apply the suggested fixes to a copy of your files and run the check again, to confirm that each finding disappears. Your files are not changed. Default: off. `true` or `false`.'
  keep-cluster:
    description: 'For `hookrace check`: Leave a cluster running that shows the most severe finding, so that you can inspect it with kubectl. `hookrace down` deletes it. Default: off. For `hookrace run`: Leave the cluster running so that later runs can reuse it. `hookrace down` deletes it. Default: off. `true` or `false`.'
  scenarios:
    description: 'For `hookrace run`: The scenarios to run: names from `hookrace list`, or Python files that define scenarios. Write one value per line.'
  set:
    description: 'For `hookrace run`: The values to run for one parameter of the scenario, such as failure_policy=Fail,Ignore. Every combination of values runs as one variant. Default: the values that `hookrace list` shows. Write one value per line.'
  repeat:
    description: 'For `hookrace run`: Run each variant (combination of parameter values) N times, and report how often each verdict occurs. Default: 1.'
  jitter:
    description: 'For `hookrace run`: Lengthen or shorten each of the scenario''s delays by a random amount, up to this duration, such as 2, 2s or 500ms. Default: 0, so delays are exact.'
  seed:
    description: 'For `hookrace run`: The random seed for --jitter, an integer. Pass the seed that an earlier run printed to get the same delays again. Default: a new random seed.'
  jobs:
    description: 'For `hookrace check`: The maximum number of clusters that run at the same time. Each needs about 1 GB of memory. Default: one more than the CPU cores, at most 4, and fewer if the container engine''s machine lacks the resources. For `hookrace run`: The maximum number of variants (combinations of parameter values) that run at the same time. Default: 16 per CPU core, at most 64, and fewer if the machine lacks the resources.'
  kubernetes-version:
    description: 'The Kubernetes minor version of the test cluster, from 1.29 to 1.37. Default: the version in --kind-image if that is given, otherwise 1.34.'
  kind-image:
    description: 'The kind node image for the test cluster: an image name, or `local` to build an image on this machine. Default: the pinned kindest/node image for the Kubernetes version. An image is built instead if that pull fails, or if hookrace runs its own Podman.'
  kind-bin:
    description: 'The path of the kind executable to use. Default: the kind version that hookrace pins.'
  kind-kubectl-bin:
    description: 'The path of the kubectl executable to use. Default: the kubectl version that hookrace pins.'
  aggregator-routing:
    description: 'For `hookrace run`: Whether the API server calls a webhook''s pod IPs directly (its --enable-aggregator-routing flag). When off, calls go to the Service''s cluster IP through kube-proxy. Default: on. `true` or `false`.'
  fail-on:
    description: 'For `hookrace check`: Exit with status 1 if a finding has this severity or a higher one: info, warning, error or never. Default: error. For `hookrace run`: Exit with status 1 if a variant has this verdict or a worse one. From mildest to worst: delayed, degraded, stuck or error. Default: no verdict causes status 1.'
  out:
    description: 'The folder to write result.json and the reports to. Default: hookrace-out.'
    default: hookrace-out
  verbose:
    description: 'For `hookrace check`: Also print info findings in full, each situation''s verdict, what hookrace substituted, which webhooks were called, and timings. Default: off. `true` or `false`.'
  config:
    description: 'For `hookrace check`: The TOML settings file to read. Flags override its settings. Default: hookrace.toml, or the [tool.hookrace] table of pyproject.toml, in the current folder. For `hookrace run`: A TOML settings file whose [[release]] tables list the charts and manifests to install. Use it instead of --install for an install with several releases. Default: no settings file is read.'
  profile:
    description: 'For `hookrace check`: Check only this profile, which is a [profile.NAME] table in the settings file. Default: every profile in the file. Write one value per line.'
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
