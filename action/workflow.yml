name: proofbox
on:
  pull_request_target:
permissions: {}
concurrency:
  group: proofbox-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: read
    steps:
      # This is the base. Never check out the pull request here.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/proofbox/action@COMMIT
        with:
          step: check
          arguments: --review

  post:
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: write
      statuses: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: OWNER/proofbox/action@COMMIT
        with:
          step: post
