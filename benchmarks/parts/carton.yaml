skill: place
object: {box: [0.06, 0.035, 0.12], mass: 0.15}
