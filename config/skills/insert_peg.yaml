# A square peg, 20 mm across, into a hole that has 0.5 mm to spare on each side and may be 3 mm from its goal.
skill: insert
object: {box: [0.02, 0.02, 0.06], mass: 0.06}
hole: {clearance: 0.0005, depth: 0.03}
arm: panda
