# CONTRIBUTING.md, under "Publishing the report", says how to turn Pages on and which tests skip here.
name: Test and publish

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04 # has Chromium, for the tests of the pages
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - name: Build the environment
        run: make .conda/.installed
      # The unit tests download no corpus, and skip what needs one unless QGIT_DATA has it.
      - name: Name a folder for the corpora
        run: echo "QGIT_DATA=$RUNNER_TEMP/corpora" >> "$GITHUB_ENV"
      # A failed download stops the job here. Later, it would only make the notebooks skip.
      - name: Download the corpora
        run: |
          .conda/bin/python - <<'END'
          from qgit_lib import corpora

          for name in corpora.SOURCES:
              print(corpora.locate(name))
          END
      - run: make test

  publish:
    if: github.ref == 'refs/heads/main'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    concurrency: pages
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Leave out Open IE's output, since its licence is for research only
        run: rm -r reports/runs/openie-4
      - uses: actions/upload-pages-artifact@v5
        with:
          path: reports
      - id: deployment
        uses: actions/deploy-pages@v5
