skill: insert
object: {box: [0.015, 0.035, 0.07], mass: 0.1, friction: 0.6}
hole: {clearance: 0.0006, depth: 0.04}
