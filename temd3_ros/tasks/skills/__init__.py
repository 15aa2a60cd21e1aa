"""Skills: what a policy sees, what its actions mean, and when it has succeeded. Training and arms run the same one."""
