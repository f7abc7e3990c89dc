"""Sums the ranks that srun starts. JAX finds the others from Slurm's variables alone."""

import os

import jax
from jax.experimental import multihost_utils

jax.distributed.initialize()
total = multihost_utils.process_allgather(jax.numpy.array(jax.process_index())).sum()
print(f"rank {jax.process_index()} of {jax.process_count()} on {os.environ['TESSEL_NODE']} sum {total}\n", end="", flush=True)
jax.distributed.shutdown()
