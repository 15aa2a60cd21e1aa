rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 10440000000
  files:
  - duration:
      nanoseconds: 10440000000
    message_count: 1055
    path: recording-0.5.0.mcap
    starting_time:
      nanoseconds_since_epoch: 0
  message_count: 1055
  relative_file_paths:
  - recording-0.5.0.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 0
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 6
    topic_metadata:
      name: /recorded/status
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: 
        RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
  - message_count: 142
    topic_metadata:
      name: /recorded/table_force
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float64
      type_description_hash: 
        RIHS01_705ba9c3d1a09df43737eb67095534de36fd426c0587779bda2bc51fe790182a
  - message_count: 4
    topic_metadata:
      name: /recorded/request
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: 
        RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
  - message_count: 4
    topic_metadata:
      name: /recorded/result
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: 
        RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
  - message_count: 142
    topic_metadata:
      name: /recorded/joint_states
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: 
        RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 142
    topic_metadata:
      name: /recorded/tool_pose
      offered_qos_profiles: ''
      serialization_format: cdr
      type: geometry_msgs/msg/PoseStamped
      type_description_hash: 
        RIHS01_10f3786d7d40fd2b54367835614bff85d4ad3b5dab62bf8bca0cc232d73b4cd8
  - message_count: 142
    topic_metadata:
      name: /recorded/force
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float64
      type_description_hash: 
        RIHS01_705ba9c3d1a09df43737eb67095534de36fd426c0587779bda2bc51fe790182a
  - message_count: 90
    topic_metadata:
      name: /recorded/goal_pose
      offered_qos_profiles: ''
      serialization_format: cdr
      type: geometry_msgs/msg/PoseStamped
      type_description_hash: 
        RIHS01_10f3786d7d40fd2b54367835614bff85d4ad3b5dab62bf8bca0cc232d73b4cd8
  - message_count: 90
    topic_metadata:
      name: /recorded/goal_distance
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float64
      type_description_hash: 
        RIHS01_705ba9c3d1a09df43737eb67095534de36fd426c0587779bda2bc51fe790182a
  - message_count: 69
    topic_metadata:
      name: /recorded/joint_trajectory
      offered_qos_profiles: ''
      serialization_format: cdr
      type: trajectory_msgs/msg/JointTrajectory
      type_description_hash: 
        RIHS01_179b33eba59d676f6d967ac71fe35e7ca2f64b2f3928f4a018cec115e213796e
  - message_count: 6
    topic_metadata:
      name: /recorded/action
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float64MultiArray
      type_description_hash: 
        RIHS01_1025ddc6b9552d191f89ef1a8d2f60f3d373e28b283d8891ddcc974e8c55397f
  - message_count: 109
    topic_metadata:
      name: /recorded/commanded_joints
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: 
        RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 109
    topic_metadata:
      name: /recorded/tracking_error
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float64
      type_description_hash: 
        RIHS01_705ba9c3d1a09df43737eb67095534de36fd426c0587779bda2bc51fe790182a
  version: 8
