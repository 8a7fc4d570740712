name: kcheck
description: Tell whether the pods of a deploy will start, and annotate the pull request.
branding:
  icon: check-circle
  color: blue
inputs:
  paths:
    description: Files and folders to check, one a line.
    default: .
  args:
    description: Further arguments, one a line, such as --snapshot=clusters/prod.json. No shell reads them.
    default: ""
  fail-on:
    description: The severity that fails the step, with all above it. One of error, warning, unverified.
    default: error
  sarif-file:
    description: Also write SARIF to this file.
    default: ""
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v5
      with:
        go-version: "1.26"
        cache: false
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/kcheck-build
        key: kcheck-build-${{ runner.os }}-${{ runner.arch }}-${{ github.action_ref || github.sha }}
        restore-keys: kcheck-build-${{ runner.os }}-${{ runner.arch }}-
    - name: Build kcheck
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/build.sh"
    - name: Run kcheck
      shell: bash
      env:
        KCHECK_PATHS: ${{ inputs.paths }}
        KCHECK_ARGS: ${{ inputs.args }}
        KCHECK_FAIL_ON: ${{ inputs.fail-on }}
        KCHECK_SARIF_FILE: ${{ inputs.sarif-file }}
      run: bash "$GITHUB_ACTION_PATH/action/run.sh"
