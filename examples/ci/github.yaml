name: Manifests
on: pull_request
permissions:
  contents: read
jobs:
  kcheck:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # The repository that holds your copy of kcheck, and a tag or commit of it.
      - uses: OWNER/kcheck@REF
        with:
          paths: manifests
          args: |
            --platform=linux/amd64
            --deep
