"""What `eval` and `check` give a CI job: SARIF, JUnit, and a comparison with an earlier result."""
