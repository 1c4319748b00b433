nodes:
  - {id: fix, agentRole: coder, description: Make the failing checks pass.}
  - {id: log, agentRole: scribe, description: Record the fix., dependencies: [fix]}
