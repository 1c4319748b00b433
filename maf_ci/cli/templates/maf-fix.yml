# Answers /maf commands and questions from people with write access.
name: maf fix

# maf asks the API for the commenter's permission, refuses code pushed after the comment, takes its
# settings from the default branch, and runs the pull request's code only in a sandbox.
on:
  issue_comment: # zizmor: ignore[dangerous-triggers]
    types: [created]
  pull_request_review_comment:
    types: [created]

permissions: {}

jobs:
  maf:
    name: maf fix
    if: contains(github.event.comment.body, '/maf') && !startsWith(github.event.comment.body, '<!-- maf:')
    runs-on: ubuntu-latest
    timeout-minutes: 75
    # One person's commands that change something take turns. A question waits for nothing.
    # GitHub keeps only the newest waiting job of a group, so a stranger's comment must not join yours.
    concurrency: >-
      maf-fix-${{ github.event.comment.user.login }}-${{
      (contains(github.event.comment.body, '/maf fix') || contains(github.event.comment.body, '/maf run')
      || contains(github.event.comment.body, '/maf approve') || contains(github.event.comment.body, '/maf dismiss'))
      && (github.event.issue.number || github.event.pull_request.number) || format('comment-{0}', github.event.comment.id) }}
    permissions:
      actions: read # failed jobs' logs, and the run that /maf approve resumes
      checks: read # which checks are red
      contents: write # push the fix
      issues: write # answer on an issue
      pull-requests: write # comment and review
      statuses: write # mark the commits
    <services>
    steps:
      <checkout>
      <setup>
      <maf>
        # A review thread's job shows among the commit's checks, where maf's failure would blame the author.
        continue-on-error: ${{ github.event_name == 'pull_request_review_comment' }}
        with:
          api-key: ${{ secrets.MAF_API_KEY }}
          signing-key: ${{ secrets.MAF_SIGNING_KEY }}
