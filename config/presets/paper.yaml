# TEMD3 as published: two actors, three critics, the three-value target, OU noise.
# These are the settings' own defaults.
"*":
  actors: 2
  critics: 3
  target: three_value
  delay: 2
  stop_at: 0.95
