# Signs what each pull request's tests show about its change, whoever wrote it. It needs no model.
name: maf prove

on:
  pull_request:

permissions: {}

jobs:
  maf:
    name: maf prove
    # Forks and Dependabot get no signing key here. Someone with write access can comment /maf prove.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && github.event.pull_request.user.login != 'dependabot[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 75
    concurrency:
      group: maf-prove-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    permissions:
      actions: read # bundles that have no git note
      contents: write # push the proof, as a git note
      pull-requests: write # comment
      statuses: write # set maf/prove and maf/verify
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: YOUR_ACCOUNT/maf-ci@REF # zizmor: ignore[unpinned-uses] pin this to a commit
        id: maf
        # The status maf/prove is the verdict. An approval can change that, but not a finished job's result.
        continue-on-error: true
        with:
          command: prove
          # With no such secret, the proof goes without the reviewer.
          api-key: ${{ secrets.MAF_API_KEY }}
          signing-key: ${{ secrets.MAF_SIGNING_KEY }}
