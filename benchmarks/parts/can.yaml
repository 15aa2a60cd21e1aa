skill: place
object: {cylinder: {diameter: 0.05, height: 0.08}, mass: 0.25}
