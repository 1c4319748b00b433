version: 1
includeDefaults: true
rules:
  - id: notes
    predicate: {toolId: fs.write, pathGlob: notes.txt}
    action: {kind: Escalate, reason: A person reads the notes.}
