"""Pretrain the point encoder on simulated clouds: python scripts/train_encoder.py OUT"""

import sys

from prisar.training.encoder import pretrain_encoder
from prisar.training.loop import Budget

pretrain_encoder(clouds=3000, budget=Budget(steps=1500)).half().save_pretrained(sys.argv[1])
