skill: place
object: {box: [0.09, 0.04, 0.04], mass: 0.1}
tolerance: {degrees: 5}
