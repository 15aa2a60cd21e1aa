"""One run of a peer, Stable-Baselines3 or SBX, set up for speed. It prints one JSON object.

It is evaluated as we are: 20 fresh episodes now and then, and then the same sequential test, all off the clock.
"""

import argparse
import importlib
import itertools
import json
import sys
import time

from temd3_ros.training.stopping import reaches_target

STARTED = time.perf_counter()


def make_model(options):
    import gymnasium
    import gymnasium_robotics  # noqa: F401  (it registers the tasks)
    import numpy as np
    import torch
    from stable_baselines3 import HerReplayBuffer
    from stable_baselines3.common.noise import NormalActionNoise
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
    from torch.utils._pytree import tree_map_only

    from temd3_ros.tasks.fetch.joint_access import patch_joint_accessors

    patch_joint_accessors()

    class MixedHer(HerReplayBuffer):
        """SBX cuts one sample into all of a round's batches, and the stock one has every real goal first."""

        def sample(self, batch_size, env=None):
            samples, order = super().sample(batch_size, env), torch.from_numpy(np.random.permutation(batch_size))
            return tree_map_only(torch.Tensor, lambda rows: rows[order], samples)

    if options.library == "stable_baselines3":
        torch.set_num_threads(1 if max(options.hidden) <= 128 else 2)
    env = DummyVecEnv([lambda: gymnasium.make(options.task, disable_env_checker=True)] * options.envs)
    extras = {"action_noise": NormalActionNoise(np.zeros(4), np.full(4, 0.3)), "target_policy_noise": 0.1}
    return getattr(importlib.import_module(options.library), options.algorithm)(
        "MultiInputPolicy",
        VecNormalize(env, norm_reward=False, clip_obs=5),
        replay_buffer_class=MixedHer if options.library == "sbx" else HerReplayBuffer,
        buffer_size=options.steps + 100 * options.envs,  # its HER scans the whole buffer for each sample
        learning_starts=options.warmup,
        train_freq=50,
        gradient_steps=round(50 * options.envs * options.updates_per_step),
        batch_size=options.batch,
        learning_rate=1e-3,
        gamma=0.95,
        tau=0.05,
        policy_kwargs={"net_arch": options.hidden},
        seed=options.seed,
        device="cpu",
        **(extras if options.algorithm == "TD3" else {}),
    )


def successes(model, env, seeds):
    for seed in seeds:
        observation, truncated = env.reset(seed=seed)[0], False
        while not truncated:
            action = model.predict(model.get_vec_normalize_env().normalize_obs(observation), deterministic=True)[0]
            observation, _, _, truncated, info = env.step(action)
        yield bool(info["is_success"])


def success_rate(model, env, seeds, episodes):
    return sum(itertools.islice(successes(model, env, seeds), episodes)) / episodes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["stable_baselines3", "sbx"])
    parser.add_argument("algorithm", choices=["TD3", "SAC", "TQC"])
    parser.add_argument("task")
    parser.add_argument("--hidden", type=int, nargs="+")
    for name, default in [("batch", 256), ("seed", 0), ("steps", 300_000), ("warmup", 1000), ("eval-every", 0)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--envs", type=int, default=1, help="copies of the task, which share each call of the actor")
    parser.add_argument("--updates-per-step", type=float, default=1.0)
    parser.add_argument("--target", type=float, default=0.95, help="the success rate to show")
    parser.add_argument("--limit", type=float, default=float("inf"), help="seconds on the clock")
    options = parser.parse_args()

    model, seeds, env = make_model(options), itertools.count(10**6), None
    off_clock, solved, curve, marks, attempts = 0.0, False, [], [], itertools.count(1)
    while (
        not solved and model.num_timesteps < options.steps and time.perf_counter() - STARTED - off_clock < options.limit
    ):
        model.learn(50 * options.envs, reset_num_timesteps=False)
        began = time.perf_counter()
        marks.append((model.num_timesteps, began))
        if options.eval_every and model.num_timesteps % options.eval_every == 0:
            env = env or importlib.import_module("gymnasium").make(options.task)
            curve.append((model.num_timesteps, success_rate(model, env, seeds, 20)))
            print(f"{time.process_time():.0f} s of processor time: steps and success {curve[-1]}", file=sys.stderr)
            if curve[-1][1] >= options.target:
                solved = reaches_target(successes(model, env, seeds), options.target, next(attempts), fewest=100)
        off_clock += time.perf_counter() - began
    began = time.perf_counter()
    final = success_rate(model, env, seeds, 100) if env and not solved else None
    (first_step, first_time), (last_step, last_time) = marks[len(marks) // 3], marks[-1]
    result = {"solved": solved, "steps": model.num_timesteps, "success_rate": final, "curve": curve}
    timing = {
        "evaluation_seconds": off_clock + time.perf_counter() - began,
        "steady": (last_step - first_step) / (last_time - first_time),
    }
    print(json.dumps(result | timing))


if __name__ == "__main__":
    main()
