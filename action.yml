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
  base:
    description: >-
      Report only what has broken since this branch or commit. With "auto", that is the pull request's base if the
      checkout has its history, and otherwise everything is reported. With "none", everything is.
    default: auto
  comment:
    description: Set to true to keep one comment on the pull request up to date. The job needs "pull-requests" write permission.
    default: "false"
  token:
    description: The token that writes the comment. kcheck itself does not get it.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - id: source
      name: Identify this version of kcheck
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/identify.sh"
    - id: programs
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/kcheck-bin
        key: kcheck-bin-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: steps.programs.outputs.cache-hit != 'true'
      uses: actions/setup-go@v5
      with:
        go-version: "1.26"
        cache: false
    - name: Build kcheck
      shell: bash
      env:
        KCHECK_BUILT: ${{ steps.programs.outputs.cache-hit }}
      run: bash "$GITHUB_ACTION_PATH/action/build.sh"
    - if: steps.programs.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/kcheck-bin
        key: ${{ steps.programs.outputs.cache-primary-key }}
    - id: downloads
      if: env.KCHECK_CACHE_DIR == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/kcheck-cache
        key: kcheck-cache-${{ runner.os }}-${{ github.job }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: kcheck-cache-${{ runner.os }}-${{ github.job }}-
    - name: Run kcheck
      shell: bash
      env:
        KCHECK_PATHS: ${{ inputs.paths }}
        KCHECK_ARGS: ${{ inputs.args }}
        KCHECK_FAIL_ON: ${{ inputs.fail-on }}
        KCHECK_SARIF_FILE: ${{ inputs.sarif-file }}
        KCHECK_BASE: ${{ inputs.base }}
        KCHECK_PULL_BASE: ${{ github.event.pull_request.base.sha }}
        KCHECK_FROM_FORK: ${{ github.event.pull_request && github.event.pull_request.head.repo.full_name != github.repository }}
        KCHECK_COMMENT_FILE: ${{ runner.temp }}/kcheck-comment.md
        KCHECK_CACHE_DIR: ${{ env.KCHECK_CACHE_DIR || format('{0}/kcheck-cache', runner.temp) }}
      run: bash "$GITHUB_ACTION_PATH/action/run.sh"
    # Only a pull request saves, for itself: a fork could read the cache of a branch, with its private charts.
    - if: ${{ !cancelled() && github.event_name == 'pull_request' && steps.downloads.outcome == 'success' }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/kcheck-cache
        key: ${{ steps.downloads.outputs.cache-primary-key }}
    - name: Comment on the pull request
      if: ${{ !cancelled() && inputs.comment == 'true' && github.event.pull_request.head.repo.full_name == github.repository }}
      shell: bash
      env:
        KCHECK_COMMENT_TOKEN: ${{ inputs.token }}
        KCHECK_PULL_REQUEST: ${{ github.event.pull_request.number }}
        KCHECK_COMMENT_NAME: ${{ github.workflow }}/${{ github.job }}/${{ strategy.job-index }}
      run: kcheck-comment <"$RUNNER_TEMP/kcheck-comment.md"
