"""What is each compiler pass worth alone? Uses the public API, and records nothing."""

import kernelforge

PASSES = ("vectorize", "keep_in_scratch", "strength_reduction", "range_analysis", "schedule")

for name in PASSES:
    verdict = kernelforge.evaluate("vliw", {name: True}, shape="4,32,6")
    print(f"{name:20} {verdict.status}, {verdict.metrics['speedup']:.2f} times the baseline")
