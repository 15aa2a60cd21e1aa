# Goal tasks of which temd3_ros knows nothing, with no option but the task. They need panda-gym.
seeds: [70, 71, 72]
grid:
  task: [panda_gym:PandaPush-v3, panda_gym:PandaPickAndPlace-v3]
