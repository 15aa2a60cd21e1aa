# DDPG at the paper's sizes: one actor and one critic.
"*":
  actors: 1
  critics: 1
  target: minimum
  delay: 1
  smoothing: 0
  stop_at: 0.95
