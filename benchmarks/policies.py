"""How well the shipped policies do, on their tasks and after fine-tuning on an arm."""

from benchmarks.common import TEMD3, no_evaluation, run_folder, timed_json, train

MODELS = ["place_box", "push_box", "insert_peg", "fetch_reach", "fetch_push", "fetch_pick_and_place", "fetch_slide"]
FIRST_SEED = 20_000


def shipped(options):
    """Each shipped policy on 500 unseen episodes of its task."""
    for model in options.models:
        result = timed_json(*TEMD3, "eval", model, "--episodes", 500, "--seed", FIRST_SEED, "--json")
        print(f"{model}: {result['success_rate']:.1%}", flush=True)


def deploy(model, *settings, episodes=100):
    return timed_json(
        *TEMD3, "deploy", model, "--sim", "--json", "--episodes", episodes, "--seed", FIRST_SEED, "--set", *settings
    )


def fine_tuning(options):
    """A half-trained Reach policy on the arm, before and after 1,000 steps over --transport arm."""
    for seed in options.seeds or range(3):
        with run_folder() as half, run_folder() as tuned:
            train(half, **no_evaluation(steps=200, seed=seed, transport="direct"))
            train(tuned, **no_evaluation(steps=1000, seed=seed, transport="arm", init=half))
            before, after = (deploy(model, "arm=fetch", episodes=30)["success_rate"] for model in (half, tuned))
        print(f"seed {seed}: {before:.0%} before, {after:.0%} after", flush=True)
