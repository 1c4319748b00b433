nodes:
  - {id: look, agentRole: researcher, description: Find the answer.}
