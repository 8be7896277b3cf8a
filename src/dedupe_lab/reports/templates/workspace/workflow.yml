name: dedupe-lab

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    # GitHub drops a cache that goes unused for seven days.
    - cron: "17 5 * * *"
  workflow_run:
    # Name the workflows whose failed runs are to be triaged.
    workflows: [CI]
    types: [completed]
  workflow_dispatch:
    inputs:
      new_store:
        description: Start a new store. Needed once, for the first run.
        type: boolean
        default: false

permissions:
  contents: read

env:
  RECORDS: data/raw/failure_patterns.jsonl
  DATASET: data/eval/failure_patterns

jobs:
  evaluate:
    if: ${{ github.event_name != 'workflow_run' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Install dedupe-lab, from the source named in requirements.txt
        run: pip install -r requirements.txt && dedupe-lab --version
      - name: Restore the model
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: model-${{ hashFiles('dedupe-lab.toml') }}
      - name: Evaluate and gate
        run: dedupe-lab evaluate "$DATASET" --out reports --max-false-merge-rate 0.03 --min-merge-recall 0.5
      - name: Summarize
        if: ${{ !cancelled() && hashFiles('reports/summary.md') != '' }}
        run: cat reports/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: reports

  ingest:
    if: ${{ github.event_name != 'pull_request' && github.event_name != 'workflow_run' }}
    runs-on: ubuntu-latest
    # One run at a time, or two runs would each save a store that lacks the other's records.
    concurrency:
      group: dedupe-lab-store
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Install dedupe-lab, from the source named in requirements.txt
        run: pip install -r requirements.txt && dedupe-lab --version
      - name: Restore the model
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: model-${{ hashFiles('dedupe-lab.toml') }}
      - name: Restore the store
        uses: actions/cache/restore@v4
        with:
          path: store
          key: store-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: store-
      - name: Start a store
        if: ${{ inputs.new_store }}
        run: dedupe-lab ingest "$RECORDS"
      - name: Ingest
        run: dedupe-lab ingest "$RECORDS" --require-existing-store --fail-on recurrence
      - name: Save the store, also when a recurrence failed the job
        if: ${{ !cancelled() && hashFiles('store/*.duckdb') != '' }}
        uses: actions/cache/save@v4
        with:
          path: store
          key: store-${{ github.run_id }}-${{ github.run_attempt }}

  triage:
    # A fork's log is a stranger's text, so it stays out of the store.
    if: >-
      ${{ github.event.workflow_run.conclusion == 'failure'
      && github.event.workflow_run.head_repository.full_name == github.repository }}
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: read
    concurrency:
      group: dedupe-lab-failures
      cancel-in-progress: false
    env:
      RUN_ID: ${{ github.event.workflow_run.id }}
      ATTEMPT: ${{ github.event.workflow_run.run_attempt }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Install dedupe-lab, from the source named in requirements.txt
        run: pip install -r requirements.txt && dedupe-lab --version
      - name: Restore the model
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: model-${{ hashFiles('dedupe-lab.toml') }}
      - name: Restore the known failures
        uses: actions/cache/restore@v4
        with:
          path: store/failures
          key: failures-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: failures-
      - name: Download the run's logs
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh api "repos/$GITHUB_REPOSITORY/actions/runs/$RUN_ID/attempts/$ATTEMPT/logs" > logs.zip
      - name: Say which failures are new
        run: >-
          dedupe-lab triage logs.zip --store store/failures/ci.duckdb --run "$RUN_ID.$ATTEMPT"
          --summary "$GITHUB_STEP_SUMMARY" --fail-on new
      - name: Save the known failures, also when a new one failed the job
        if: ${{ !cancelled() && hashFiles('store/failures/*.duckdb') != '' }}
        uses: actions/cache/save@v4
        with:
          path: store/failures
          key: failures-${{ github.run_id }}-${{ github.run_attempt }}
