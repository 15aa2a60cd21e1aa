"""Which curves rqt plots. The nodes and the rqt plugins both read this, so it imports nothing."""

Plots = dict[str, tuple[str, ...]]

LEARNING_CURVES_TOPIC = "learning_curves"
LEARNING_CURVES_DEPTH = 2000  # rows that a viewer gets when it starts late

# Each title, and its curves: columns of `learning_curves`.
TRAINING_PLOTS: Plots = {
    "Success rate": ("success", "eval_success"),
    "Return": ("return", "eval_return"),
    "Critic loss": ("critic_loss",),
    "Actor loss": ("actor_loss",),
    "Critics' values": ("q1", "q2", "q3"),
    "Fraction of steps by actor": ("actor1_share", "actor2_share"),
}
# Each title, and its curves: Float64 topics under `metrics/`.
DEPLOYMENT_PLOTS: Plots = {
    "Distance to the goal (m)": ("goal_distance",),
    "Angle to the goal (deg)": ("goal_angle",),
    "Largest joint tracking error (rad)": ("tracking_error",),
    "Force on the tool (N)": ("force",),
}


def list_curves(plots: Plots) -> list[str]:
    return [name for names in plots.values() for name in names]
