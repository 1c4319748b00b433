roles:
  - {role: scribe, description: Records a change in the changelog., allowedTools: [changelog.add], expectsChange: true}
