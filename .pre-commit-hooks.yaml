- id: maf-scan
  name: maf scan
  description: Blocks a commit that adds a secret or unsafe code.
  entry: maf scan --pre-commit
  args: [--]
  language: python
  require_serial: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
- id: maf-check-config
  name: maf check-config
  description: Validates the files under .maf/.
  entry: maf check-config
  language: python
  files: ^\.maf/
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
