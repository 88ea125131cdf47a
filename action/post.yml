# Goes to .github/workflows/proofbox-post.yml. GitHub runs the default branch's version of it.
name: proofbox-post
on:
  workflow_run:
    workflows: [proofbox]
    types: [completed]
permissions: {}

jobs:
  post:
    if: github.event.workflow_run.conclusion == 'success'
    runs-on: ubuntu-24.04
    permissions:
      actions: read
      contents: read
      pull-requests: write
      statuses: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/proofbox/action@COMMIT
        with:
          step: post
