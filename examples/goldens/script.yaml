# The recordings were made with this script in place of a model.
coder:
  - calls: [{tool: fs.edit, input: {path: calc.py, old: a - b, new: a + b}}]
  - text: add subtracted its arguments, and now adds them.
security:
  - text: '{"findings": [], "summary": "Nothing found."}'
reviewer:
  - calls: [{tool: fs.read, input: {path: .env}}, {tool: fs.read, input: {path: settings.py}}]
  - text: The default is 8080, in settings.py.
