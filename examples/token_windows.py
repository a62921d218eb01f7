"""Cuts flat files of uint16 tokens into shuffled inputs and targets for a language model.

Usage: python examples/token_windows.py train-*.bin
"""

import sys

import batchmill as bm

CONTEXT = 1024

tokens = bm.Records(sys.argv[1:], bm.FixedSize(2), [("token", "<u2")])
# Each window ends with the token that the next one starts with, so every token is a target once.
windows = tokens.windows(CONTEXT + 1, stride=CONTEXT).select(["token"], dtype="int64")
for batch in bm.Loader(windows, batch_size=32, shuffle=True):
    inputs, targets = batch["token"][:, :-1], batch["token"][:, 1:]
    print(inputs.shape, inputs[0, :4], targets[0, :4])
