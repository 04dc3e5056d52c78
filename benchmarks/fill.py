"""Time the main job and take its peak memory: python benchmarks/fill.py TRAIN.csv --test TEST.csv --out RUN"""

import resource
import subprocess
import sys
import time

start = time.perf_counter()
subprocess.run([sys.executable, "-m", "prisar", "fill", *sys.argv[1:]], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(f"{(time.perf_counter() - start) / 60:.1f} minutes, {peak / 1e9:.2f} GB at most")
