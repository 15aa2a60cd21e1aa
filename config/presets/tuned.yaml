# Each key is a pattern of task ids, or a kind of run. Every section that matches applies, later ones last.
"*":
  steps: 30000
  hidden: [128, 128]
  gamma: 0.99
  tau: 0.05
  actor_rate: 0.001
  smoothing: 0.1
  action_penalty: 0.01
  bound_targets: true
  normalise: true
  goal_offset: true
  average_steps: 1000
  relabel: 0.8
  noise_std: 0.3
  noise_floor: 1
  random_actions: 0.1
  eval_every: 2000
  stop_at: 0.95
  mirrors: true
  relative_inputs: true

# A task with goals to relabel, and no knowledge of its own.
goals:
  steps: 300000
  find_offsets: true
  learnt_approach: 0.5
  motion_bonus: 0.2
  moved_pool: 0.5
  trim_pool: true
  relabel_real: 0.2

# The same, in episodes of at most 100 steps.
short goals:
  layer_norm: false
  gamma: 0.96
  actor_rate: 0.002
  critic_rate: 0.002
  action_penalty: 0.2
  noise_std: 0.5
  batch_size: 256
  updates_per_step: 0.5
  average_steps: 4000

"Fetch*-v4":
  steps: 150000
  layer_norm: false
  gamma: 0.95
  actor_rate: 0.002
  critic_rate: 0.003
  action_penalty: 0.5
  noise_std: 0.5
  warmup_steps: 500
  near_mirrors: true
  approach: 0.3
  pressing_cost: 1
  moved_pool: 0.5
  guided: 0.8

"FetchReach*-v4":
  steps: 10000
  hidden: [64, 64]
  layer_norm: true
  action_penalty: 0.05
  noise_std: 0.3
  warmup_steps: 100
  approach: 0
  pressing_cost: 0
  moved_pool: 0
  guided: 0
  goal_radius: 0.03
  eval_every: 400

# Push and PickAndPlace.
"FetchP*-v4":
  hidden: [64, 64]
  action_penalty: 0.2
  noise_std: 0.3
  random_actions: 0.03
  relabel_real: 0.25
  episode_steps: 30
  linger_steps: 6
  relative_frame: true
  near_mirrors: false
  fine_scale: 0.03
  guide_to_contact: true

"FetchPush*-v4":
  trim_pool: true
  motion_bonus: 0.3
  fidget_cost: 0.4
  foresight: true

"FetchSlide*-v4":
  steps: 400000
  hidden: [128, 128, 128]
  gamma: 0.92
  tau: 0.1
  critic_rate: 0.002
  rate_halving: 20000
  smoothing: 0.02
  batch_size: 256
  updates_per_step: 0.5
  action_penalty: 0.02
  noise_std: 0.25
  random_actions: 0.02
  episode_steps: 25
  average_steps: 8000
  relabel_real: 0.25
  goal_scatter: 0.07
  fidget_cost: 0.1
  relative_frame: true
  frame_gain: 1.5
  fine_scale: 0.05
  approach: 0.1
  goal_slope: 0.5
  pressing_cost: 0
  foresight: true
  guided: 1
  guide_to_contact: true
  goal_radius: 0.04
  eval_every: 10000
  eval_episodes: 100
  stop_at: 0.8

# Skill files. The noise is sized for the file's arm.
skills:
  steps: 40000
  layer_norm: false
  gamma: 0.95
  critic_rate: 0.002
  action_penalty: 0.05
  random_actions: 0.03
  warmup_steps: 500
  relabel_real: 0.2
  moved_pool: 0.5
  approach: 0.5
  guided: 0.8

place:
  gamma: 0.92
  actor_rate: 0.002
  action_penalty: 0.2
  easy_starts: 0.3
  stop_at: 0.98

push:
  steps: 100000
  gamma: 0.97
  easy_starts: 0.5

# Hindsight has nothing to offer: only the bottom of the hole is a goal.
insert:
  relabel: 0
  moved_pool: 0
  approach: 0
  guided: 0
  gamma: 0.85
  stop_at: 0.98
# On an arm, an evaluation's episode takes as long as any other, and on a real one a person sets it up.
arm:
  eval_every: 1000
  eval_episodes: 10
  test_episodes: 20
  spare_updates: 7

# Fine-tuning: the critics get some episodes to look at before anything moves, and then small steps.
init:
  warmup_steps: 200
  actor_rate: 0.0003
  guided: 0
  random_actions: 0
  stop_at: none
  steps: 5000
