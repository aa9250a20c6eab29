name: KernelForge
description: Check or judge a GPU kernel on an ordinary Linux runner, with no GPU.
inputs:
  run:
    description: The arguments of `kernelforge`, such as `check src/main.cu` or `eval wcc kernel.cu`.
    required: true
  extras:
    description: The extras to install. KernelBench problems need `operators`.
    default: cuda
  baseline:
    description: An earlier result's JSON. The step fails if this one is slower.
    default: ""
  max-slowdown:
    description: How much slower than the baseline it may be.
    default: 2%
outputs:
  sarif:
    description: The findings, for github/codeql-action/upload-sarif.
    value: ${{ steps.judge.outputs.sarif }}
  junit:
    description: The result as JUnit's XML.
    value: ${{ steps.judge.outputs.junit }}
  json:
    description: The result as JSON, which a later run can take as its baseline.
    value: ${{ steps.judge.outputs.json }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/kernelforge"
        "$RUNNER_TEMP/kernelforge/bin/pip" install -q -r "$GITHUB_ACTION_PATH/requirements.txt" "${GITHUB_ACTION_PATH}[$EXTRAS]"
    - id: judge
      name: Judge
      shell: bash
      env:
        ARGUMENTS: ${{ inputs.run }}
        BASELINE: ${{ inputs.baseline }}
        MAX_SLOWDOWN: ${{ inputs.max-slowdown }}
      run: |
        out=$(mktemp -d "$RUNNER_TEMP/kernelforge-XXXXXX")
        for kind in sarif junit json; do echo "$kind=$out/result.$kind" >> "$GITHUB_OUTPUT"; done
        # xargs splits at spaces and honours quotes, and runs nothing that the text holds.
        mapfile -d '' words < <(xargs printf '%s\0' <<< "$ARGUMENTS")
        flags=(--json --sarif "$out/result.sarif" --junit "$out/result.junit" --max-slowdown "$MAX_SLOWDOWN")
        if [ -n "$BASELINE" ]; then flags+=(--baseline "$BASELINE"); fi
        code=0
        "$RUNNER_TEMP/kernelforge/bin/kernelforge" "${words[0]}" "${flags[@]}" "${words[@]:1}" > "$out/result.json" || code=$?
        if [ -f "$out/result.junit" ]; then cat "$out/result.junit"; fi
        exit "$code"
