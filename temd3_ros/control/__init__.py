"""From decisions to guarded joint trajectories, without ROS, MuJoCo or torch."""
