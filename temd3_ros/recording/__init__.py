"""The policy node's measurements and commands, as rosbag2 directories."""
