"""Simulated arms and their controllers, without ROS."""
