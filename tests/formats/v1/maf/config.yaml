adapter: openai
model: sample
checks:
  - {name: answer, run: grep -q 42 answer.txt}
budget: {maxTokens: 90000}
prices:
  sample: {inputUsdPerMtok: 1, outputUsdPerMtok: 2}
stations: {auditTrail: true}
