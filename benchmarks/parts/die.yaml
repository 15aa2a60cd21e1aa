skill: place
object: {box: [0.02, 0.02, 0.02], mass: 0.02}
