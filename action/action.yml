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
        run-id: ${{ github.event.workflow_run.id || github.run_id }}
        github-token: ${{ github.event.workflow_run && inputs.token || '' }}
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/run"'
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        STEP: ${{ inputs.step }}
        ARGUMENTS: ${{ inputs.arguments }}
        RUN: ${{ github.event.workflow_run.id || github.run_id }}
    - if: inputs.step == 'check'
      uses: actions/upload-artifact@v4
      with:
        name: proofbox
        path: ${{ runner.temp }}/proofbox/result
        overwrite: true
