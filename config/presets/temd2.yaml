# The paper's TEMD2: DDPG with the three-value target.
"*":
  actors: 1
  critics: 3
  target: three_value
  delay: 1
  smoothing: 0
  stop_at: 0.95
