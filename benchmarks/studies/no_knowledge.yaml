# Push and PickAndPlace with all task knowledge off, and what any task with goals can have in its place.
seeds: [30, 31, 32, 33, 34]
settings:
  mirrors: false
  near_mirrors: false
  relative_inputs: false
  relative_frame: false
  fine_scale: 0
  approach: 0
  pressing_cost: 0
  guided: 0
  foresight: false
  skip_fallen: false
  find_offsets: true
  motion_bonus: 0.2
  trim_pool: true
  relabel_real: 0.2
  hidden: [128, 128]
  noise_std: 0.4
  random_actions: 0.05
  gamma: 0.96
  critic_rate: 0.002
  action_penalty: 0.2
  batch_size: 256
  updates_per_step: 0.5
  average_steps: 8000
  eval_every: 5000
variants:
  Push: {task: FetchPush-v4, steps: 125000, learnt_approach: 0.3}
  PickAndPlace: {task: FetchPickAndPlace-v4, steps: 170000, learnt_approach: 0.5}
