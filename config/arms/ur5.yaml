# The Universal Robots UR5, with a bare flange.
urdf: package://example-robot-data/robots/ur_description/urdf/ur5_robot.urdf
joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
home: [-0.205, -1.208, 1.964, -2.327, -1.5708, 0.0]
tool_frame: tool0
tip_radius: 0.034
payload: 5
trajectory_topic: scaled_joint_trajectory_controller/joint_trajectory
# The simulated scene.
wrench: {topic: wrench, stiffness: 30}
table: {centre: [0.5, 0.0, 0.0]}
workspace: {low: [0.25, -0.35, -0.02], high: [0.8, 0.35, 0.55]}
