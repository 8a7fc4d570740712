name: Manifests
on: pull_request
permissions:
  contents: read
  pull-requests: write # For the comment. A pull request from a fork never gets this.
jobs:
  kcheck:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # kcheck compares with the base.
          persist-credentials: false
      # The repository that holds your copy of kcheck, and a tag or commit of it.
      - uses: OWNER/kcheck@REF
        with:
          paths: manifests
          comment: true
          args: |
            --platform=linux/amd64
            --deep
