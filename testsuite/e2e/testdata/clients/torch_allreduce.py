"""Sums the ranks that torchrun starts."""

import os

import torch
import torch.distributed as distributed

distributed.init_process_group("gloo")
total = torch.tensor([distributed.get_rank()])
distributed.all_reduce(total)
print(f"rank {distributed.get_rank()} of {distributed.get_world_size()} on {os.environ['TESSEL_NODE']} sum {total.item()}\n", end="", flush=True)
distributed.destroy_process_group()
