# TD3 at the paper's sizes: the lower of two critics, and Gaussian noise.
"*":
  actors: 1
  critics: 2
  target: minimum
  noise_time: 0
  stop_at: 0.95
