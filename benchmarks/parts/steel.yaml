skill: place
object: {box: [0.07, 0.05, 0.04], mass: 1}
