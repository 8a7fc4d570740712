# Set the CI variables KCHECK_GIT_URL and KCHECK_REF to your copy of kcheck.
kcheck:
  image: golang:1.26
  variables:
    KCHECK_CACHE_DIR: $CI_PROJECT_DIR/.cache/kcheck
  cache:
    paths: [.cache/kcheck]
  before_script:
    - source=$(mktemp -d)
    - git clone --quiet --depth 1 --branch "$KCHECK_REF" "$KCHECK_GIT_URL" "$source"
    - CGO_ENABLED=0 go -C "$source" install ./cmd/kcheck
  script:
    - kcheck --platform linux/amd64 -o gitlab=code-quality.json -o junit=kcheck.xml manifests
  artifacts:
    when: always
    reports:
      codequality: code-quality.json
      junit: kcheck.xml
