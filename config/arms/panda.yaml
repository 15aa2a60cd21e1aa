# The Franka Emika Panda with its hand.
urdf: package://example-robot-data/robots/panda_description/urdf/panda.urdf
base_frame: panda_link0
joints: [panda_joint1, panda_joint2, panda_joint3, panda_joint4, panda_joint5, panda_joint6, panda_joint7]
home: [0.0, 0.213, 0.0, -2.359, 0.0, 2.572, 0.7854]
tool_frame: panda_hand_tcp
tip_length: 0.01
tip_radius: 0.012
payload: 3
trajectory_topic: panda_arm_controller/joint_trajectory
gripper:
  joints: [panda_finger_joint1]
  open: 0.04
  gap: 0.08
  finger_size: [0.022, 0.026]
  straight_length: 0.008
  action: panda_gripper/gripper_action
# The simulated scene.
wrench: {topic: wrench, stiffness: 45}
table: {centre: [0.47, 0.0, 0.0]}
workspace: {low: [0.22, -0.35, -0.02], high: [0.8, 0.35, 0.55]}
