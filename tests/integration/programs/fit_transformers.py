"""Trains a tiny language model once through, then from checkpoints."""

import numpy as np
import torch
from transformers import GPT2Config, GPT2LMHeadModel, TrainingArguments

import batchmill as bm
from batchmill.torch import Loader
from batchmill.transformers import Trainer
from support.launch import report


def sentences(rows):
    tokens = np.arange(rows)[:, None].repeat(3, axis=1)
    return bm.Arrays({"input_ids": tokens, "labels": tokens})


def fit(checkpoint=None):
    steps, evaluated = [], []

    def note(model, args, kwargs):
        if model.training:
            steps.append((int(trainer.state.epoch), kwargs["input_ids"][:, 0].tolist()))

    def count(predictions):
        evaluated.extend(predictions.label_ids[:, 0].tolist())
        return {}

    torch.manual_seed(0)
    sizes = {"vocab_size": 28, "n_positions": 3, "n_embd": 4, "n_layer": 1, "n_head": 1}
    model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, use_cache=False))
    model.register_forward_pre_hook(note, with_kwargs=True)
    arguments = TrainingArguments(
        "saved",
        num_train_epochs=3,
        gradient_accumulation_steps=3,  # An epoch's four batches make a whole and a short update.
        learning_rate=0.01,
        save_strategy="no" if checkpoint else "steps",
        save_steps=1,
        use_cpu=True,
        ddp_backend="gloo",
        report_to="none",
        disable_tqdm=True,
    )
    loader = Loader(sentences(28), 4, shuffle=True)
    trainer = Trainer(
        model,
        arguments,
        train_dataset=loader,
        eval_dataset=sentences(13),
        compute_metrics=count,
    )
    trainer.train(resume_from_checkpoint=checkpoint)
    trainer.evaluate()
    return {
        "length": len(loader),
        "steps": steps,
        "rows_read": loader.stats()["rows"],
        "evaluated": evaluated,
        "weight": model.lm_head.weight.tolist(),
    }


whole = fit()
batches_by_update = {2: 4, 3: 7, 5: 11}
resumed = {n: {"from": at, **fit(f"saved/checkpoint-{n}")} for n, at in batches_by_update.items()}
report({"whole": whole, "resumed": resumed})
torch.distributed.destroy_process_group()
