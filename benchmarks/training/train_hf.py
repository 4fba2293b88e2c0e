"""Hugging Face Trainer on a tiny GPT-2 with random weights. It exits with 85 after each save."""

import hashlib
import sys
from pathlib import Path

import torch
import transformers
from transformers.trainer_utils import get_last_checkpoint

CHECKPOINTS, STEPS, BEST = 7, 10, 2
torch.set_num_threads(1)
transformers.set_seed(0)
data = [{"input_ids": row, "labels": row} for row in torch.randint(64, (80, 16))]


class Pause(transformers.TrainerCallback):
    def on_save(self, _args, state, _control, **_kwargs):
        with open("out/metrics.csv", "a") as metrics:
            print(state.global_step, file=metrics)
        if state.global_step < state.max_steps:
            sys.exit(85)


def score(_):
    """An early checkpoint stays the best, as when a model overfits."""
    return {"score": -abs(trainer.state.global_step - BEST * STEPS)}


config = transformers.GPT2Config(vocab_size=64, n_positions=16, n_embd=32, n_layer=2, n_head=2)
trainer = transformers.Trainer(
    transformers.GPT2LMHeadModel(config),
    transformers.TrainingArguments(
        output_dir="out",
        max_steps=CHECKPOINTS * STEPS,
        eval_strategy="steps",
        eval_steps=STEPS,
        save_steps=STEPS,
        save_total_limit=2,
        metric_for_best_model="score",
        load_best_model_at_end=True,
        use_cpu=True,
        report_to=[],
    ),
    train_dataset=data,
    eval_dataset=data[:8],
    compute_metrics=score,
    callbacks=[Pause],
)
trainer.train(resume_from_checkpoint=get_last_checkpoint("out"))
trainer.save_model("out/best")
weights = ["best", f"checkpoint-{CHECKPOINTS * STEPS}"]
digests = [hashlib.sha256(Path(f"out/{w}/model.safetensors").read_bytes()) for w in weights]
Path("out/result").write_text(" ".join(digest.hexdigest() for digest in digests))
