"""All that is known of Gymnasium-Robotics' Fetch tasks."""
