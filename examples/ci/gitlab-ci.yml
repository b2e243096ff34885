# Add to .gitlab-ci.yml in a fork of Weir.
performance:
  image: $WEIR_IMAGE # Debian, with Python 3.15 and GCC 16
  timeout: 30m
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0" # the base revision is built too
  before_script:
    - apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
    - make
  script:
    - >-
      .venv/bin/weir ab gate --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --new HEAD --budget 5min
      --out results/gate --junit results/gate.xml
  artifacts:
    when: always
    paths: [results/gate/]
    reports:
      junit: results/gate.xml
