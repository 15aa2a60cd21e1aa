# The Franka Research 3 with its hand.
urdf: package://franka_description/robots/fr3/fr3.urdf.xacro
base_frame: fr3_link0
joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
home: [0.0, 0.213, 0.0, -2.359, 0.0, 2.572, 0.7854]
tool_frame: fr3_hand_tcp
tip_length: 0.01
tip_radius: 0.012
payload: 3
trajectory_topic: fr3_arm_controller/joint_trajectory
joint_state_topics: [franka/joint_states, franka_gripper/joint_states]
gripper:
  joints: [fr3_finger_joint1]
  open: 0.04
  gap: 0.08
  finger_size: [0.018, 0.023]
  straight_length: 0.014
  action: franka_gripper/gripper_action
# The simulated scene.
wrench: {topic: wrench, stiffness: 45}
table: {centre: [0.47, 0.0, 0.0]}
workspace: {low: [0.27, -0.3, 0.0], high: [0.72, 0.3, 0.45]}
