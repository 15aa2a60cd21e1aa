skill: place
object: {box: [0.12, 0.03, 0.025], mass: 0.3}
