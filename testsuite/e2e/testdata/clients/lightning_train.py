"""Trains on two nodes until Lightning has requeued the job, and then for a few more steps."""
import os
import time

import pytorch_lightning as pl
import torch


class Model(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)

    def on_train_start(self):
        self.first_step = self.global_step
        verb = "resumes" if self.first_step > 0 else "begins"
        print(f"rank {self.global_rank} of {self.trainer.world_size} on {os.environ['SLURMD_NODENAME']} {verb}", flush=True)

    def training_step(self, batch, _):
        time.sleep(0.05)
        self.trainer.should_stop = 0 < self.first_step < self.global_step - 3
        return self.layer(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


if __name__ == "__main__":
    trainer = pl.Trainer(
        accelerator="cpu", devices=1, num_nodes=2, strategy="ddp", max_epochs=-1,
        logger=False, enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False,
    )
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(64, 2), batch_size=2))
