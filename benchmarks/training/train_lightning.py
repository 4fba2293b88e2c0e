"""Lightning on a tiny network. It exits with 85 after each epoch."""

import hashlib
import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

EPOCHS = 7
torch.set_num_threads(1)
lightning.seed_everything(0)
inputs = torch.randn(64, 8)
data = torch.utils.data.DataLoader(list(zip(inputs, inputs.sum(1, keepdim=True), strict=True)), 8)


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.Linear(32, 1))

    def training_step(self, batch, _):
        return torch.nn.functional.mse_loss(self.net(batch[0]), batch[1])

    def validation_step(self, batch, index):
        self.log("loss", self.training_step(batch, index))

    def on_train_epoch_end(self):
        self.trainer.should_stop = True

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.003)


model = Model()
trainer = lightning.Trainer(
    max_epochs=EPOCHS,
    accelerator="cpu",
    logger=False,
    enable_progress_bar=False,
    callbacks=[
        ModelCheckpoint(".", "{epoch}-{loss:.3f}", monitor="loss"),
        ModelCheckpoint(".", "last", enable_version_counter=False),
    ],
)
trainer.fit(model, data, data, ckpt_path="last.ckpt" if Path("last.ckpt").exists() else None)
if trainer.current_epoch < EPOCHS:
    sys.exit(85)
weights = [tensor.tolist() for tensor in model.state_dict().values()]
Path("result").write_text(hashlib.sha256(repr(weights).encode()).hexdigest())
