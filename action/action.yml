name: proofbox
description: Runs a pull request and its base in sandboxes, and says what it fixed and broke
inputs:
  step:
    description: "`check` in a job that may only read, and then `post` in one that may write"
    required: true
  arguments:
    description: Further flags for the check, such as --review
    default: ""
  token:
    description: The job's token
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    # In the next step, these two would name the cache's action.
    - id: own
      shell: bash
      run: echo "version=$VERSION" >>"$GITHUB_OUTPUT"
      env:
        VERSION: ${{ github.action_repository }}-${{ github.action_ref }}
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/proofbox/bin
        key: proofbox-${{ runner.arch }}-${{ steps.own.outputs.version }}
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/install"'
      env:
        GH_TOKEN: ${{ inputs.token }}
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
    - if: inputs.step == 'post'
      uses: actions/download-artifact@v4
      with:
        name: proofbox
        path: ${{ runner.temp }}/proofbox/result
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/run"'
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        STEP: ${{ inputs.step }}
        ARGUMENTS: ${{ inputs.arguments }}
        NUMBER: ${{ github.event.pull_request.number }}
    - if: inputs.step == 'check'
      uses: actions/upload-artifact@v4
      with:
        name: proofbox
        path: ${{ runner.temp }}/proofbox/result
        overwrite: true
