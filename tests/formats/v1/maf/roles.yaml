version: 1
roles:
  - {role: researcher, systemPrompt: "You answer questions. Know easy.", maxToolIterations: 7}
