"""Every training setting, declared once: ROS parameters, `--set` and the docs come from here."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from temd3_ros.core.errors import unknown
from temd3_ros.core.resources import shipped
from temd3_ros.core.validation import Count, Declared, Listed, Real, read_yaml, validate

Share = Annotated[Real, Field(ge=0, le=1)]
Width = Annotated[Count, Field(ge=1, le=2048)]


class Settings(Declared):
    """The defaults are those of the `paper` preset; the other presets list their differences."""

    task: str = "FetchReach-v4"
    """A skill file, a Gymnasium id, or `module:Id` to import the module that registers it."""
    preset: str = "tuned"
    """The named set of settings to start from."""
    seed: Count = Field(0, ge=0, lt=2**32)
    """Decides the first weights, the noise and every episode."""
    steps: Count = Field(300_000, ge=1, le=10**9)
    """Stop at the end of the episode that reaches this many steps."""
    out: str | None = None
    """The run folder; `none` makes a new one under `runs/`."""
    label: str | None = None
    """The run's name in reports; runs with one label are pooled. `none` names it by its settings."""
    resume: bool = False
    """Continue the run in `out` from its checkpoint."""
    init: str | None = None
    """A policy to fine-tune: a file, a run folder or a shipped name."""
    demos: str | None = None
    """A recording of a person steering the arm, or a folder of such recordings, to learn from as well."""
    transport: Literal["ros", "direct", "arm"] = "ros"
    """Where actions go: to `sim_bridge`, to the task in this process, or to the policy node."""
    arm: str = "fetch"
    """For transport `arm`: a shipped profile's name, or a profile file."""
    real_arm: bool = False
    """For transport `arm`: train on hardware instead of `arm_sim`. Needs `init`."""
    arm_namespace: str = "/"
    """With `real_arm`: the namespace of the arm's driver, which both nodes join."""
    policy_params: str | None = None
    """For transport `arm`: a file of the policy node's parameters, such as `speed`, and of the simulated arm's."""
    bridges: Count = Field(1, ge=1, le=64)
    """How many bridges collect episodes at once."""
    bridge_timeout: Real = Field(30.0, gt=0, le=86400)
    """Seconds without an answer from any bridge before the learner saves and gives up."""
    checkpoint_seconds: Real = Field(30.0, gt=0, le=86400)
    """Seconds between checkpoints."""
    real_time_factor: Real = Field(0.0, ge=0, le=100)
    """Slow training to this multiple of real time, for watching; 0 is as fast as it can go."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` is the processor. `cuda` has never been run."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the update's large products; `auto` takes bfloat16 where the processor has it."""
    threads: Count = Field(0, ge=0, le=256)
    """Threads for the update; 0 chooses from the networks' size."""
    workers: Count = Field(0, ge=0, le=256)
    """Processes that evaluate a skill file or a Fetch task; 0 is one for each usable core, and 1 starts none."""

    actors: Count = Field(2, ge=1, le=2)
    """Actor k learns from critic k."""
    critics: Count = Field(3, ge=1, le=3)
    """Each learns the same target."""
    target: Literal["three_value", "minimum", "mean"] = "three_value"
    """How the target critics combine; `three_value` is (min + 4 median + max) / 6."""
    hidden: Annotated[tuple[Width, ...], Listed] = Field((400, 300), min_length=1, max_length=4)
    """Widths of the hidden layers of every network."""
    layer_norm: bool = True
    """Normalise each hidden layer before its ReLU."""
    gamma: Real = Field(0.98, ge=0, lt=1)
    """Discount per step."""
    tau: Real = Field(0.005, gt=0, le=1)
    """How far the target networks move at each actor update."""
    actor_rate: Real = Field(1e-4, gt=0, le=1)
    """Adam's step size for the actors."""
    critic_rate: Real = Field(1e-3, gt=0, le=1)
    """Adam's step size for the critics."""
    rate_halving: Count = Field(0, ge=0, le=10**9)
    """Both step sizes fall as 1 / (1 + updates / this many); 0 keeps them constant."""
    delay: Count = Field(2, ge=1, le=100)
    """Critic updates per actor and target update."""
    smoothing: Real = Field(0.2, ge=0, le=2)
    """Deviation of the noise on the target's action."""
    smoothing_clip: Real = Field(0.5, ge=0, le=2)
    """Bound on that noise."""
    action_penalty: Real = Field(0.0, ge=0, le=100)
    """Weight of mean(action²) in the actors' loss."""
    bound_targets: bool = False
    """Clip targets to the returns that the rewards seen so far allow."""
    normalise: bool = False
    """Scale inputs by their running mean and deviation."""
    goal_offset: bool = False
    """Give the networks the goal minus the achieved goal as well."""
    find_offsets: bool = False
    """Find in replay the observed position that moves the achieved goal, and give the networks its offset too."""
    batch_size: Count = Field(128, ge=1, le=8192)
    """Transitions per update."""
    updates_per_step: Real = Field(1.0, gt=0, le=64)
    """Updates per step in the environment; 0.5 is one for every two."""
    spare_updates: Count = Field(0, ge=0, le=1000)
    """Up to this many more per step, in the time that the learner would wait for an arm."""
    warmup_steps: Count = Field(1000, ge=0, le=10**9)
    """Steps of random actions before learning starts."""
    episode_steps: Count = Field(0, ge=0, le=10**9)
    """Cut a simulated training episode at this many steps; 0 leaves the task's own limit, as evaluation does."""
    linger_steps: Count = Field(0, ge=0, le=10**9)
    """Cut it once this many steps in a row have succeeded; 0 never does."""
    average_steps: Count = Field(0, ge=0, le=10**9)
    """The policy that is evaluated and saved averages the weights of about this many last steps."""

    replay_size: Count = Field(1_000_000, ge=1, le=10**8)
    """Transitions kept; the oldest go first."""
    demo_share: Share = 0.5
    """Share of each batch from `demos` and from the steps that a person took over, if there are any."""
    relabel: Share = 0.0
    """Share of each batch whose goal becomes one achieved later in the same episode."""
    relabel_real: Share = 0.0
    """Share of those that take another episode's real goal instead."""
    priority: Share = 0.0
    """Exponent of prioritised replay; 0 samples uniformly."""
    moved_pool: Share = 0.0
    """Share of each batch from a second pool: episodes in which the achieved goal moved."""
    trim_pool: bool = False
    """Leave out of that pool the steps after the achieved goal's last move."""
    return_pool: Share = 0.0
    """Or from another: episodes with a return above the running mean."""

    learnt_approach: Share = 0.0
    """Share of the goal's reward that training gives for nearing the object, with the tool that replay shows."""
    motion_bonus: Share = 0.0
    """Share of the goal's reward that training gives for merely moving the achieved goal."""
    fidget_cost: Real = Field(0.0, ge=0, le=100)
    """Weight of mean(action²) as a cost in training while the goal is met."""

    noise_std: Real = Field(0.4, ge=0, le=10)
    """Standing deviation of the exploration noise; a full action is 1."""
    noise_time: Real = Field(0.25, ge=0, le=100)
    """Its correlation time in seconds; 0 gives independent Gaussian noise."""
    noise_floor: Share = 0.0
    """The noise decays as 1/√episode, down to this share of `noise_std`."""
    random_actions: Share = 0.0
    """Share of steps that take a uniformly random action."""

    mirrors: bool = False
    """Task knowledge: reflect transitions by the task's exact symmetries."""
    near_mirrors: bool = False
    """Task knowledge: also by those that hold only roughly."""
    shift: Real = Field(0.0, ge=0, le=0.5)
    """Task knowledge: move transitions across the table by up to this many metres."""
    relative_inputs: bool = False
    """Task knowledge: show the networks the inputs that the task picks."""
    relative_frame: bool = False
    """Task knowledge: turn those inputs, and the actions, so that x points from the gripper to the object."""
    frame_gain: Real = Field(1.0, ge=1, le=2)
    """Task knowledge: scale those actions across the table; from √2 they reach full speed in every direction."""
    fine_scale: Real = Field(0.0, ge=0, le=10)
    """Task knowledge: show the task's offsets a second time, as tanh(offset / this many metres); 0 is off."""
    approach: Share = 0.0
    """Task knowledge: how much of a step's cost falls as the gripper nears the object."""
    goal_slope: Share = 0.0
    """Task knowledge: how much of it falls as the object nears the goal."""
    goal_scatter: Real = Field(0.0, ge=0, le=1)
    """Task knowledge: move most hindsight goals across the table, with this deviation in metres."""
    pressing_cost: Real = Field(0.0, ge=0, le=100)
    """Task knowledge: cost of a step with a finger on the block's top or upper edge."""
    foresight: bool = False
    """Task knowledge: judge the object by where it will stop, and end an episode once that is past changing."""
    skip_fallen: bool = True
    """Task knowledge: keep episodes in which the object fell off the table out of `moved_pool`."""
    guided: Share = 0.0
    """Task knowledge: share of the first episodes that open with a scripted approach."""
    guide_to_contact: bool = False
    """Task knowledge: that approach ends behind the object as seen from the goal, or closes the fingers on it."""
    easy_starts: Share = 0.0
    """For a skill file: share of training episodes that begin with the part in the hand, or to push, near its goal."""
    goal_radius: Annotated[Real, Field(gt=0, le=1)] | None = None
    """Task knowledge: metres within which training counts a goal as met; `none` is the task's."""

    eval_every: Count = Field(1000, ge=1, le=10**9)
    """Steps between evaluations."""
    eval_episodes: Count = Field(20, ge=1, le=10_000)
    """Fresh episodes in each."""
    stop_at: Share | None = None
    """Stop once the success rate is shown to be at least this; `none` runs all the steps."""
    confirm_episodes: Count = Field(100, ge=0, le=10_000)
    """The fewest further episodes that can show it; 0 takes one evaluation's word for it."""
    test_episodes: Count = Field(100, ge=1, le=10_000)
    """Fresh episodes behind the result that is reported at the end."""
    measure_bias: bool = False
    """At each evaluation, compare the critics with Monte-Carlo returns."""

    @model_validator(mode="after")
    def _check_together(self) -> "Settings":
        if self.actors > self.critics:
            raise ValueError("each actor needs a critic of its own: raise critics or lower actors")
        if self.target == "three_value" and self.critics != 3:
            raise ValueError("target=three_value needs critics=3")
        if self.moved_pool and self.return_pool:
            raise ValueError("there is one second pool: set moved_pool or return_pool to 0")
        if self.real_arm and (self.transport != "arm" or self.init is None):
            raise ValueError("real_arm needs transport=arm and a trained policy as init")
        if self.device == "cuda" and self.precision == "bfloat16":
            raise ValueError("precision=bfloat16 is for the processor only; with device=cuda use float32 or auto")
        if self.bridges > 1 and self.transport != "ros":
            raise ValueError("more than one bridge needs transport=ros")
        return self


_EVERYDAY = (
    "task",
    "seed",
    "steps",
    "stop_at",
    "out",
    "resume",
    "init",
    "demos",
    "transport",
    "arm",
    "real_time_factor",
)
_RESEARCH = (
    *("preset", "label", "actors", "critics", "target", "tau", "delay", "smoothing", "smoothing_clip", "bound_targets"),
    *("priority", "return_pool", "noise_floor", "measure_bias"),
)
_FETCH_ONLY = (
    "near_mirrors",
    "shift",
    "relative_frame",
    "frame_gain",
    "fine_scale",
    "pressing_cost",
    "foresight",
    "skip_fallen",
    "goal_radius",
    "goal_slope",
    "goal_scatter",
    "guide_to_contact",
)
GROUPS = {
    "Everyday": _EVERYDAY,
    "Advanced": tuple(name for name in Settings.model_fields if name not in (*_EVERYDAY, *_RESEARCH, *_FETCH_ONLY)),
    "Research: the algorithm's variants": _RESEARCH,
    "Fetch only, unless your own task's knowledge uses them": _FETCH_ONLY,
}
# These say where and how long a run goes on, not what it learns, so a resumed run may change them.
FREE_ON_RESUME = frozenset(
    {"steps", "out", "label", "resume", "checkpoint_seconds", "stop_at", "confirm_episodes", "test_episodes"}
    | {"transport", "arm", "real_arm", "arm_namespace", "policy_params"}
    | {"bridges", "bridge_timeout", "real_time_factor"}
    | {"device", "precision", "threads", "workers", "spare_updates"}
)
# A preset's sections for a goal task without knowledge: for any such task, and for one whose episodes are short.
GOAL_KINDS = ("goals", "short goals")


def resolve_settings(choices: Mapping[str, Any], kinds: Collection[str] = ()) -> Settings:
    """The user's choices, over the preset's values for the task and for these `kinds` of run, over the defaults."""
    task = str(choices.get("task", Settings.model_fields["task"].default))
    preset = str(choices.get("preset", Settings.model_fields["preset"].default))
    applying = {*kinds, *(["init"] if str(choices.get("init")).lower() != "none" else [])}
    values: dict[str, Any] = {}
    for pattern, section in _read_preset(preset).items():
        if pattern in applying or ("*" in pattern and fnmatchcase(task_id(task), pattern)):
            values |= section
    # There is one second pool, so the preset's gives way to the user's.
    other_pool = validate(Settings, values | {"moved_pool": 0, "trim_pool": False} | dict(choices))
    return other_pool if other_pool.return_pool else validate(Settings, values | dict(choices))


@cache
def _read_preset(name: str) -> dict[str, Any]:
    presets = shipped("config/presets", ".yaml")
    if name not in presets:
        raise unknown("preset", name, presets)
    return read_yaml(presets[name])


def task_id(task: str) -> str:
    """The Gymnasium id without the module that registers it."""
    return task.rpartition(":")[2]
