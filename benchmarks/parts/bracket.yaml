skill: place
object: {mesh: bracket.obj, scale: 0.001, mass: 0.12}
