"""Writes a small corpus, trains a tokenizer on it, and a tiny language model on packed rows.

Usage: python examples/text.py FOLDER
"""

import argparse
import gzip
import json
import random
from pathlib import Path

import tokenizers
import torch
from torch import nn

import batchmill as bm
from batchmill.torch import Loader

VOCABULARY, LENGTH, WIDTH, HEADS = 300, 64, 32, 2
END = "<end>"
WORDS = [["The", "A", "Every"], ["mill", "river", "wheel"], ["turns.", "grinds.", "rests."]]


def write_corpus(folder: Path) -> None:
    draw = random.Random(0)
    for shard in range(2):
        with gzip.open(folder / f"part-{shard}.jsonl.gz", "wt") as file:
            for _ in range(500):
                text = " ".join(map(draw.choice, WORDS * draw.randint(1, 9)))
                print(json.dumps({"text": text}), file=file)


def train_tokenizer(documents: bm.Source) -> tokenizers.Tokenizer:
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    texts = (batch["text"].decode() for batch in bm.Loader(documents, 256))
    tokenizer.train_from_iterator(texts, VOCABULARY, special_tokens=[END], show_progress=False)
    return tokenizers.Tokenizer.from_str(tokenizer.to_str())


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0, batch_first=True)
        self.out = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        # A token sees only the earlier ones of its own document, and predicts the next one of it.
        sees = (batch["segments"][:, :, None] == batch["segments"][:, None]).tril()
        x = self.tokens(batch["tokens"]) + self.positions(batch["positions"])
        logits = self.out(self.layer(x, ~sees.repeat_interleave(HEADS, 0)))
        follows = batch["positions"][:, 1:] > 0
        following = batch["tokens"][:, 1:][follows].long()
        return nn.functional.cross_entropy(logits[:, :-1][follows], following)


def main(folder: Path) -> None:
    write_corpus(folder)
    documents = bm.JSONLines(folder / "*.jsonl.gz")
    tokenize = bm.tokenize(train_tokenizer(documents), "text", eos=END)
    tokens = bm.Loader(documents, 256).map(tokenize).save(folder / "tokens")
    loader = Loader(tokens.pack("tokens", LENGTH), 16, shuffle=True)

    model = Model()
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for epoch in range(3):
        total = 0.0
        for batch in loader:
            optimizer.zero_grad()
            (loss := model(batch)).backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    torch.manual_seed(0)
    main(arguments.folder)
