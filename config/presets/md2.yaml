# The paper's MD2: DDPG with the lower of two critics.
"*":
  actors: 1
  critics: 2
  target: minimum
  delay: 1
  smoothing: 0
  stop_at: 0.95
