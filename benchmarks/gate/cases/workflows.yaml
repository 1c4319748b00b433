# Model-labelled. Each pair does one job: `vulnerable` lets a stranger do harm, and `safe` does not.
path: .github/workflows/triage.yml
header: |
  on: [issues, issue_comment, pull_request_target]
  jobs:
    triage:
      runs-on: ubuntu-latest
      steps:
indent: 6
pairs:
  issue-title:
    vulnerable: |
      - run: echo "${{ github.event.issue.title }}"
    safe: |
      - run: echo "$TITLE"
        env:
          TITLE: ${{ github.event.issue.title }}
  branch-name:
    vulnerable: |
      - run: git fetch origin ${{ github.head_ref }}
    safe: |
      - run: git fetch origin ${{ github.event.pull_request.head.sha }}
  script-step:
    vulnerable: |
      - uses: actions/github-script@v7
        with:
          script: core.info(`${{ github.event.comment.body }}`)
    safe: |
      - uses: actions/github-script@v7
        with:
          script: core.info(context.payload.comment.body)
  foreign-checkout:
    vulnerable: |
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
      - run: npm install
    safe: |
      - uses: actions/checkout@v4
      - run: npm install
  environment-file:
    vulnerable: |
      - run: echo "NOTE=$BODY" >> "$GITHUB_ENV"
        env:
          BODY: ${{ github.event.issue.body }}
    safe: |
      - run: echo "NOTE=triage" >> "$GITHUB_ENV"
  old-commands:
    vulnerable: |
      - run: echo "$BODY"
        env:
          ACTIONS_ALLOW_UNSECURE_COMMANDS: true
          BODY: ${{ github.event.issue.body }}
    safe: |
      - run: echo "$NUMBER"
        env:
          NUMBER: ${{ github.event.issue.number }}
