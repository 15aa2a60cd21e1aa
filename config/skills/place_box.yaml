# Pick up a 9 x 4 x 4 cm box, and set it down at a position and an angle.
skill: place
object: {box: [0.09, 0.04, 0.04], mass: 0.1}
arm: panda
