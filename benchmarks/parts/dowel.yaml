skill: insert
object: {cylinder: {diameter: 0.012, height: 0.05}, mass: 0.04, friction: 0.3}
hole: {clearance: 0.0004, depth: 0.02}
