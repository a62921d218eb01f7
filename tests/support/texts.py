"""JSON Lines and a tokenizer, as their libraries make them."""

import gzip
import json

import zstandard

PACKINGS = {
    "": lambda data: data,
    ".gz": gzip.compress,
    ".zst": zstandard.ZstdCompressor(write_checksum=True).compress,
    ".frames.zst": lambda data: b"".join(
        zstandard.compress(data[at : at + 70_000]) for at in range(0, len(data), 70_000)
    ),
    ".long.zst": zstandard.ZstdCompressor(
        compression_params=zstandard.ZstdCompressionParameters(window_log=30, enable_ldm=True)
    ).compress,
}


def write_lines(path, rows, packing="", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        PACKINGS[packing]("".join(json.dumps(r, **options) + "\n" for r in rows).encode())
    )
    return path


def trained_tokenizer():
    """Byte-level BPE that starts each text with <s>, as Llama's does."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        special_tokens=["<s>", "</s>", "<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(["the user asks, and the assistant answers"], trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    return tokenizer
