# Set the CI variables KCHECK_GIT_URL and KCHECK_REF to your copy of kcheck. For a comment on the merge request,
# also set KCHECK_COMMENT_TOKEN to a project access token with the scope "api". A fork's pipeline does not get it.
kcheck:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_DEPTH: 0 # kcheck compares with the base.
    KCHECK_CACHE_DIR: $CI_PROJECT_DIR/.cache/kcheck
  cache:
    key: kcheck-$CI_COMMIT_REF_SLUG
    paths: [.cache/kcheck]
    when: always
  before_script:
    - echo /.cache/ >>.git/info/exclude
    - source=$(mktemp -d)
    - git clone --quiet --depth 1 --branch "$KCHECK_REF" "$KCHECK_GIT_URL" "$source"
    - CGO_ENABLED=0 go -C "$source" install ./cmd/kcheck
    - CGO_ENABLED=0 go -C "$source" build -o "$CI_PROJECT_DIR/.cache/kcheck-comment" ./action/comment
  script:
    # A pipeline for merged results also holds what the target branch has gained.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}}
    - >-
      KCHECK_COMMENT_TOKEN= kcheck ${base:+--base $base} --no-cluster --platform linux/amd64
      -o gitlab=code-quality.json -o junit=kcheck.xml -o markdown=kcheck.md manifests
  after_script:
    - .cache/kcheck-comment <kcheck.md
  artifacts:
    when: always
    reports:
      codequality: code-quality.json
      junit: kcheck.xml
