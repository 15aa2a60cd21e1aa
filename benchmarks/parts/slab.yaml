skill: push
object: {box: [0.1, 0.06, 0.03], mass: 0.2}
arm: panda
