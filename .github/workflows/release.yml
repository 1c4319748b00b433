# Pushing a tag vX.Y.Z publishes the wheel and the image. It needs, once:
# - a trusted publisher on PyPI for this workflow and the environment `release`;
# - the repository variable IMAGE: the image's full name, without a tag, in GitHub's container registry.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

concurrency:
  group: release
  cancel-in-progress: false

jobs:
  build:
    name: Test and build
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read # the source
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: make lint test
      - name: Build with the pinned tools
        run: |
          python3 -m venv "$RUNNER_TEMP/build"
          "$RUNNER_TEMP/build/bin/pip" install -q --require-hashes -r requirements/maf.txt
          "$RUNNER_TEMP/build/bin/hatchling" build
      - name: Refuse a tag that is not the package's version
        run: ls "dist/maf_ci-${GITHUB_REF_NAME#v}-py3-none-any.whl"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: dist
          path: dist/

  image:
    name: Publish the image
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 20
    environment: release
    permissions:
      contents: read # the source
      packages: write # push the image
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Build, and run the demo in it
        run: |
          docker build --tag "${IMAGE:?Set the repository variable IMAGE}:$GITHUB_REF_NAME" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" .
          docker run --rm "$IMAGE:$GITHUB_REF_NAME" demo
      - name: Push
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE:$GITHUB_REF_NAME"
          docker inspect --format '{{index .RepoDigests 0}}' "$IMAGE:$GITHUB_REF_NAME" >>"$GITHUB_STEP_SUMMARY"

  wheel:
    name: Publish the wheel
    # Last, since PyPI never takes a version twice.
    needs: image
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: release
    permissions:
      id-token: write # trusted publishing
    steps:
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: dist
          path: dist/
      - uses: pypa/gh-action-pypi-publish@ed0c53931b1dc9bd32cbe73a98c7f6766f8a527e # v1.13.0
