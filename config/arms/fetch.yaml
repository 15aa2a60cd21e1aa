# The Fetch mobile manipulator, with its base parked and its torso held.
urdf: fetch
joints: [shoulder_pan_joint, shoulder_lift_joint, upperarm_roll_joint, elbow_flex_joint,
         forearm_roll_joint, wrist_flex_joint, wrist_roll_joint]
# With the elbow out to the side, the upright tool reaches both the table and the highest goals.
home: [-0.567, -0.12, 1.031, 1.761, -1.546, 1.02, 1.154]
tool_frame: gripper_link
tool_axis: x
tool_offset: 0.02
tip_length: 0.0185
tip_radius: 0.015
payload: 6
other_joints: {torso_lift_joint: 0.2}
trajectory_topic: arm_controller/joint_trajectory
gripper:
  joints: [l_gripper_finger_joint, r_gripper_finger_joint]
  open: 0.05
  gap: 0.1
  finger_size: [0.027, 0.015]
  topic: gripper_controller/joint_trajectory
limits: {singularity_slow: 25, singularity_stop: 45}
# The simulated scene.
wrench: {topic: wrench, stiffness: 40}
table: {centre: [0.495, 0.0, 0.4]}
workspace: {low: [0.25, -0.35, 0.38], high: [0.85, 0.35, 0.95]}
