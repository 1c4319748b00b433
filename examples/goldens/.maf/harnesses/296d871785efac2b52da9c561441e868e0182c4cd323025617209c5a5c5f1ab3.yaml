{
  "version": 1,
  "id": "example",
  "processorBundles": [],
  "roleSet": {
    "version": 1,
    "defaultRole": "coder",
    "roles": [
      {
        "role": "coder",
        "allowedTools": [
          "fs.read",
          "fs.list",
          "grep",
          "fs.write",
          "test.run"
        ],
        "expectsChange": true,
        "systemPrompt": "Fix the cause with the smallest change, and never edit a test."
      },
      {
        "role": "reviewer",
        "allowedTools": [
          "fs.read",
          "fs.list",
          "grep"
        ],
        "systemPrompt": "Answer from the code, and name the file."
      },
      {
        "role": "security",
        "allowedTools": [
          "fs.read",
          "fs.list",
          "grep"
        ],
        "systemPrompt": "Report the vulnerabilities that the change brings in, in the format that you are asked for."
      }
    ]
  },
  "sha": "296d871785efac2b52da9c561441e868e0182c4cd323025617209c5a5c5f1ab3"
}
