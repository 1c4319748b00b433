name: maf-ci
description: Comment /maf fix on a pull request, and get a fix that is checked, gated and signed.
branding:
  icon: check-circle
  color: green

inputs:
  command:
    description: auto (from the event), fix, run, ask, review, prove, verify, doctor, goldens or evolve.
    default: auto
  github-token:
    description: The only token that maf uses. An App's token lets maf's pushes start workflows.
    default: ${{ github.token }}
  signing-key:
    description: A PEM private key from `maf keygen`, or an HMAC secret. Without it no gate can trust the run.
  adapter:
    description: The model's backend, such as anthropic, openai, bedrock, vertex, foundry or azure. Beats .maf/config.yaml.
  model:
    description: The model's name. Beats .maf/config.yaml.
  base-url:
    description: The address of the backend's API.
  api-key:
    description: The backend's key.
  workspace-id:
    description: For an Anthropic key that spans workspaces, the one to use.
  script:
    description: The replies for the scripted adapter, as a path in the workspace.
  harness:
    description: A harness's id or sha, in place of the current one.
  instruction:
    description: The task, for a fix or run that no comment asked for.
  pull-request:
    description: The number of the pull request to work on, for an event that names none.
  delivery:
    description: push, suggest or pr. Beats `github.delivery` in .maf/config.yaml.
  corpus:
    description: For goldens and evolve. A corpus's folder or golden tests on the default branch, or `starter`.
  attempts:
    description: For goldens and evolve. The k of pass@k; 2 by default.
  max-cost:
    description: For goldens and evolve. The most that the job may spend, in US dollars.
  shard:
    description: For goldens. I/N runs one of N parts, and merge/N joins them.
  rounds:
    description: For evolve. The most edits to try; 10 by default.

outputs:
  outcome:
    description: fixed, done, no-change, not-fixed, blocked, needs-approval, proved, not-proved, error, skipped, passed or failed.
  commit:
    description: The commit that maf pushed. Empty when it pushed none.
  delivery:
    description: How the change was delivered (push, pr or suggest). Empty when it was not.
  pull-request:
    description: The number of the pull request that maf opened.
  run-id:
    description: The run's id.
  approval-id:
    description: The id for `/maf approve`, when a run or a proof waits for one.
  attestation:
    description: The path of the signed bundle.
  patch:
    description: The path of the attested patch.
  predicate:
    description: The attestation's SLSA provenance predicate, as JSON. Empty beyond 200,000 characters.
  predicate-path:
    description: The path of a file that holds the predicate, for actions/attest.
  artifact:
    description: The name of the artifact that holds the run's record.
  artifact-path:
    description: The folder that holds the artifact's files, when maf could not upload them itself.

runs:
  using: docker
  image: Dockerfile
  post-entrypoint: /opt/maf/bin/maf-after
