name: maf-ci on the runner
description: maf-ci without its container, so that checks use the toolchains that earlier steps installed.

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
    value: ${{ steps.maf.outputs.outcome }}
  commit:
    description: The commit that maf pushed. Empty when it pushed none.
    value: ${{ steps.maf.outputs.commit }}
  delivery:
    description: How the change was delivered (push, pr or suggest). Empty when it was not.
    value: ${{ steps.maf.outputs.delivery }}
  pull-request:
    description: The number of the pull request that maf opened.
    value: ${{ steps.maf.outputs.pull-request }}
  run-id:
    description: The run's id.
    value: ${{ steps.maf.outputs.run-id }}
  approval-id:
    description: The id for `/maf approve`, when a run or a proof waits for one.
    value: ${{ steps.maf.outputs.approval-id }}
  attestation:
    description: The path of the signed bundle.
    value: ${{ steps.maf.outputs.attestation }}
  patch:
    description: The path of the attested patch.
    value: ${{ steps.maf.outputs.patch }}
  predicate:
    description: The attestation's SLSA provenance predicate, as JSON. Empty beyond 200,000 characters.
    value: ${{ steps.maf.outputs.predicate }}
  predicate-path:
    description: The path of a file that holds the predicate, for actions/attest.
    value: ${{ steps.maf.outputs.predicate-path }}
  artifact:
    description: The name of the artifact that holds the run's record.
    value: ${{ steps.maf.outputs.artifact }}
  artifact-path:
    description: The folder that holds the artifact's files, when maf could not upload them itself.
    value: ${{ steps.maf.outputs.artifact-path }}

runs:
  using: composite
  steps:
    - name: Install maf
      id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/install"'
    - name: Run maf
      id: maf
      shell: bash
      env:
        MAF_PROGRAM: ${{ steps.install.outputs.program }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_SIGNING_KEY: ${{ inputs.signing-key }}
        INPUT_ADAPTER: ${{ inputs.adapter }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_BASE_URL: ${{ inputs.base-url }}
        INPUT_API_KEY: ${{ inputs.api-key }}
        INPUT_WORKSPACE_ID: ${{ inputs.workspace-id }}
        INPUT_SCRIPT: ${{ inputs.script }}
        INPUT_HARNESS: ${{ inputs.harness }}
        INPUT_INSTRUCTION: ${{ inputs.instruction }}
        INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
        INPUT_DELIVERY: ${{ inputs.delivery }}
        INPUT_CORPUS: ${{ inputs.corpus }}
        INPUT_ATTEMPTS: ${{ inputs.attempts }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_ROUNDS: ${{ inputs.rounds }}
      run: exec "$MAF_PROGRAM" action
    - name: Settle a status that a killed run left pending
      if: always() && steps.maf.outputs.pending != ''
      shell: bash
      env:
        MAF_PROGRAM: ${{ steps.install.outputs.program }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        STATE_pending: ${{ steps.maf.outputs.pending }}
      run: exec "${MAF_PROGRAM%/*}/python" -I -m maf_ci.github.after
    # The runner gives its artifact token to no `run` step, so here maf cannot upload the record itself.
    - name: Upload the run's record
      if: always() && steps.maf.outputs.artifact-path != ''
      uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
      with:
        name: ${{ steps.maf.outputs.artifact }}
        path: ${{ steps.maf.outputs.artifact-path }}
        include-hidden-files: true
