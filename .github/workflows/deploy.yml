# Prod waits for approval once the repository's environment `prod` has required reviewers.
name: deploy

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions: {}

jobs:
  environments:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    outputs:
      found: ${{ steps.list.outputs.found }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: astral-sh/setup-uv@37802adc94f370d6bfd71619e3f0bf239e1f3b78 # v7.6.0
        with: {activate-environment: true, enable-cache: false}
      - run: uv sync --frozen --no-dev
      - id: list
        run: |
          found=$(flockyard changed --json)
          echo "found=$found" >>"$GITHUB_OUTPUT"

  deploy:
    name: deploy ${{ matrix.environment.name }}
    needs: environments
    if: fromJSON(needs.environments.outputs.found).environments[0]
    strategy:
      fail-fast: false
      max-parallel: 1
      matrix:
        environment: ${{ fromJSON(needs.environments.outputs.found).environments }}
    runs-on: ubuntu-24.04
    environment: ${{ matrix.environment.name }}
    concurrency:
      group: deploy-${{ matrix.environment.name }}
      cancel-in-progress: false
    permissions:
      contents: write # for the tag
      id-token: write # for the deploy role
    env:
      NAME: ${{ matrix.environment.name }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: astral-sh/setup-uv@37802adc94f370d6bfd71619e3f0bf239e1f3b78 # v7.6.0
        with: {activate-environment: true, enable-cache: false}
      - run: uv sync --frozen --no-dev
      - run: flockyard gate "$NAME"
      - uses: pulumi/actions@8582a9e8cc630786854029b4e09281acd6794b58 # v6.6.1
      - uses: aws-actions/configure-aws-credentials@61815dcd50bd041e203e49132bacad1fd04d2708 # v5.1.1
        with:
          aws-region: ${{ matrix.environment.region }}
          role-to-assume: ${{ matrix.environment.deploy_role }}
          role-duration-seconds: 21600 # retiring a group waits for its jobs
      - run: |
          gh auth setup-git
          flockyard deploy "$NAME"
        env:
          GH_TOKEN: ${{ github.token }}
