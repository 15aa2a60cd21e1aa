"""The networks, the update rule, the acting policy, noise and replay."""
