# The Universal Robots UR5e with a Robotiq 2F-85 on its 11 mm coupling. No vendor ships the two in one URDF, so
# give your own.
joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
home: [-0.2699, -1.4998, 1.9562, -2.0271, -1.5708, -0.2699]
tool_frame: tool0
tool_offset: 0.164
tip_length: 0.01
tip_radius: 0.012
payload: 4
trajectory_topic: scaled_joint_trajectory_controller/joint_trajectory
gripper:
  joints: [robotiq_85_left_knuckle_joint]
  open: 0.0
  closed: 0.7929
  gap: 0.085
  finger_size: [0.027, 0.022]
  straight_length: 0.006
  tip_retreat: 0.0137
  action: robotiq_gripper_controller/gripper_cmd
# The simulated scene.
wrench: {topic: wrench, stiffness: 30}
table: {centre: [0.5, 0.0, 0.0]}
workspace: {low: [0.25, -0.35, 0.0], high: [0.75, 0.35, 0.45]}
