# Fixes a pull request when its CI fails, without being asked: once for each head, and never for a fork.
name: maf unasked

# maf acts only for authors with write access and for `github.allowedBots`, takes its settings from the
# default branch, and runs the pull request's code only in a sandbox.
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows:
    - CI
    types: [completed]

permissions: {}

jobs:
  maf:
    name: maf unasked
    if: >-
      contains(fromJSON('["failure", "timed_out"]'), github.event.workflow_run.conclusion)
      && github.event.workflow_run.head_repository.full_name == github.repository
      && github.event.workflow_run.head_branch != github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 75
    concurrency: maf-unasked-${{ github.event.workflow_run.head_sha }}
    permissions:
      actions: read # failed jobs' logs
      checks: read # which checks are red
      contents: write # push the fix
      issues: read # the issue that the pull request closes
      pull-requests: write # comment and review
      statuses: write # mark the commits
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: YOUR_ACCOUNT/maf-ci@REF # zizmor: ignore[unpinned-uses] pin this to a commit
        id: maf
        with:
          command: fix
          api-key: ${{ secrets.MAF_API_KEY }}
          signing-key: ${{ secrets.MAF_SIGNING_KEY }}
