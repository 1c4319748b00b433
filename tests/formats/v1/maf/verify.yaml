version: 1
models: ['openai:sample']
allowRebase: true
