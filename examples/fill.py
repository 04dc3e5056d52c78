"""The main job, cut too short to gain anything, on simulated chips: python examples/fill.py

For real work, give tables of your own, and leave the steps at their defaults:
prisar.fill("train.csv", test="test.csv", out="run")
"""

import prisar

report = prisar.fill("example", out="run", steps=20, recogniser_steps=10, step_deg=20)
print(f"Verdict: {report['verdict']}. {report['reason']}")
