# The Panda's bench with a bin whose walls are 10 cm high, and a box to put things on.
extends: panda
table: {centre: [0.47, 0.0, 0.0], size: [0.6, 0.9]}
workspace: {low: [0.22, -0.4, -0.02], high: [0.8, 0.4, 0.55]}
obstacles:
  - {box: [0.32, 0.01, 0.1], centre: [0.5, 0.07, 0.05]}
  - {box: [0.32, 0.01, 0.1], centre: [0.5, 0.38, 0.05]}
  - {box: [0.01, 0.3, 0.1], centre: [0.345, 0.225, 0.05]}
  - {box: [0.01, 0.3, 0.1], centre: [0.655, 0.225, 0.05]}
  - {box: [0.12, 0.12, 0.06], centre: [0.33, -0.3, 0.03]}
