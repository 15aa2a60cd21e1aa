"""Fitting the node to an arm: writing a profile from its URDF, and checking one."""
