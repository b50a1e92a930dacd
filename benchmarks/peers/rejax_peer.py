"""rejax's DQN on CartPole. Arguments: the buffer's size, seeds under vmap, and steps for each."""

import json
import sys
import time

import jax
from rejax import DQN

buffer_size, seeds, steps = map(int, sys.argv[1:])
agent = DQN.create(
    env="CartPole-v1",
    total_timesteps=steps,
    eval_freq=steps,
    buffer_size=buffer_size,
    fill_buffer=100,
    batch_size=64,
    num_envs=1,
    num_epochs=1,
    ddqn=False,
    agent_kwargs={"activation": "relu"},  # its networks are 64×64
).replace(eval_callback=lambda *_: ())
keys = jax.random.split(jax.random.PRNGKey(0), seeds)
train, keys = (jax.vmap(agent.train), keys) if seeds > 1 else (agent.train, keys[0])
compiled = jax.jit(train).lower(keys).compile()
started = time.perf_counter()
jax.block_until_ready(compiled(keys))
print(json.dumps({"rate": seeds * steps / (time.perf_counter() - started)}))
