skill: push
object: {mesh: tee.obj, scale: 0.001, mass: 0.15}
