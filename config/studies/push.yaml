# TEMD3 against TD3 where Reach is too easy to tell them apart. Both get the tuned preset's other settings.
seeds: [10, 11, 12, 13, 14, 15, 16, 17]
settings:
  task: FetchPush-v4
  steps: 60000
variants:
  TEMD3: {}
  TD3: {actors: 1, critics: 2, target: minimum, noise_time: 0}
