# Goes to .github/workflows/proofbox.yml, with post.yml beside it.
name: proofbox
on:
  pull_request:
  merge_group:
permissions: {}
concurrency:
  group: proofbox-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: read
    steps:
      # This is the base. Never check out the pull request here, and restore no cache, which it could have written.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/proofbox/action@COMMIT
        with:
          step: check
          arguments: --review
