# The merge gate. Make the status maf/verify a required check.
name: maf verify

# pull_request_target runs the default branch's copy of this file, so a pull request cannot switch
# the gate off. Nothing from the pull request is checked out or executed.
on: # zizmor: ignore[dangerous-triggers]
  pull_request_target:
    types: [opened, synchronize, reopened, edited]
  merge_group:

permissions: {}

jobs:
  maf:
    name: maf verify
    runs-on: ubuntu-latest
    timeout-minutes: 15
    concurrency: maf-verify-${{ github.event.pull_request.number || github.sha }}
    permissions:
      actions: read # bundles that have no git note
      contents: read # fetch commits and notes
      pull-requests: read # the original commits of a squash
      statuses: write # set maf/verify
    steps:
      <checkout>
      <maf>
        with:
          command: verify
