"""Train the bundled model: python scripts/train_mstar.py MSTAR_FOLDER/train-all.csv RUN_FOLDER

The run folder holds checkpoints, so the script resumes. The result replaces the bundled model.
"""

import shutil
import sys

import prisar

pipe = prisar.train(sys.argv[1], out=sys.argv[2], steps=6500, seed=0)
for network in (pipe.encoder, pipe.fusion, pipe.backbone):
    network.half()  # halves the package; loading goes back to float32
shutil.rmtree(prisar.bundled("mstar"), ignore_errors=True)
pipe.save_pretrained(prisar.bundled("mstar"))
