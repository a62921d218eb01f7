"""Fine-tunes a model of Transformers on packed chats.

Usage: python examples/chat.py MODEL CHATS FOLDER

CHATS are JSON Lines or Parquet files with a column `messages`. FOLDER keeps their tokens.
"""

import argparse
from typing import Any

import torch
import transformers

import batchmill as bm
from batchmill.torch import Loader

IGNORED = -100


def packed_chats(tokenizer: Any, chats: str, folder: str, length: int) -> bm.Source:
    batches = bm.Loader(bm.open(chats, columns=["messages"]), 1024)
    tokens = batches.map(bm.tokenize(tokenizer, "messages")).save(folder)
    return tokens.pack(["tokens", "labels"], length, fill={"labels": IGNORED}, too_long="drop")


def loss_of(model: Any, batch: dict[str, torch.Tensor]) -> Any:
    # No chat is to predict the start of the next. They stay apart only without a cache.
    labels = batch["labels"].masked_fill(batch["positions"] == 0, IGNORED).long()
    inputs = {"input_ids": batch["tokens"], "position_ids": batch["positions"], "labels": labels}
    return model(**inputs, use_cache=False).loss


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name in ("model", "chats", "folder"):
        parser.add_argument(name)
    parser.add_argument("--length", type=int, default=2048)
    given = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(given.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(given.model)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5)
    packed = packed_chats(tokenizer, given.chats, given.folder, given.length)
    for step, batch in enumerate(Loader(packed, 2, shuffle=True)):
        optimizer.zero_grad()
        (loss := loss_of(model, batch)).backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")
