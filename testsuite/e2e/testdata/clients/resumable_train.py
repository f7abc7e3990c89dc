"""Trains for a fixed number of steps, and saves on SIGUSR1. A run that was interrupted must end on the same weights as one that was not."""

import os
import signal
import sys
import time

import torch

STEPS = 400
warned = []
signal.signal(signal.SIGUSR1, lambda *_: warned.append(True))
checkpoint, steps_before_pause = sys.argv[1], int(sys.argv[2])

torch.manual_seed(0)
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
first = 0
if os.path.exists(checkpoint):
    saved = torch.load(checkpoint)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    first = saved["step"]
for step in range(first, STEPS):
    # It gets only so far in each attempt, however quick the machine is.
    if step == first + steps_before_pause:
        print(f"paused at step {step}")
        while not warned:
            time.sleep(0.05)
        torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}, checkpoint + ".new")
        os.replace(checkpoint + ".new", checkpoint)
        sys.exit(0)
    inputs = torch.randn(16, 8, generator=torch.Generator().manual_seed(step))
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True)).backward()
    optimizer.step()
print(f"final step {STEPS} weights {model.weight.sum().item():.8f}")
