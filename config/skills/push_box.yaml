# Push the box of place_box to a position and an angle.
skill: push
object: {box: [0.09, 0.04, 0.04], mass: 0.1}
arm: panda
