"""Reads the binary version of CIFAR-10 in place.

Usage: python examples/cifar.py cifar-10-batches-bin/data_batch_*.bin
"""

import sys

import batchmill as bm

layout = [("label", "u1"), ("image", "u1", (3, 32, 32))]
cifar = bm.Records(sys.argv[1:], bm.FixedSize(3073), layout)
for batch in bm.Loader(cifar, batch_size=256, shuffle=True):
    print(batch["image"].shape, batch["label"][:8])
