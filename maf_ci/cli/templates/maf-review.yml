# Runs the security gate on every pull request. It executes none of the pull request's code.
name: maf review

on:
  pull_request:

permissions: {}

jobs:
  maf:
    name: maf review
    runs-on: ubuntu-latest
    timeout-minutes: 20
    concurrency:
      group: maf-review-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    permissions:
      contents: read # fetch the change
      pull-requests: write # post findings
      statuses: write # set maf/review
    steps:
      <checkout>
      <maf>
        # The status maf/review is the verdict, and a dismissal can change it. A fork's job cannot set one.
        continue-on-error: ${{ github.event.pull_request.head.repo.full_name == github.repository }}
        with:
          command: review
          # Forks and Dependabot get no secrets: there the scanners run without a model.
          api-key: ${{ secrets.MAF_API_KEY }}
