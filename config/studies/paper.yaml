# The paper's comparisons, at its network sizes. Add `--set steps=3e5` for its full length.
seeds: [0, 1, 2, 3, 4, 5, 6, 7]
settings:
  task: FetchReachDense-v4
  steps: 15000
  batch_size: 64  # the paper gives none; this is DDPG's
  stop_at: none
  test_episodes: 20
variants:
  TEMD3: {preset: paper, measure_bias: true}
  TD3: {preset: td3, measure_bias: true}
  TEMD3, Gaussian noise: {preset: paper, noise_time: 0}
  TEMD3, one actor: {preset: paper, actors: 1}
  TEMD3, delay 1: {preset: paper, delay: 1}
  TEMD3, plain mean: {preset: paper, target: mean, measure_bias: true}
  DDPG: {preset: ddpg, measure_bias: true}
  MD2: {preset: md2}
  TEMD2: {preset: temd2}
