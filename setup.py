from glob import glob

from setuptools import find_packages, setup

NAME = "temd3_ros"
SHARED = [
    "launch/*.launch.py",
    "config/*.*",
    "config/presets/*",
    "config/arms/*",
    "config/skills/*",
    "config/studies/*",
    "models/*",
]
NODES = ["learner", "sim_bridge", "policy", "arm_sim"]

setup(
    name=NAME,
    version="0.6.0",
    description="TEMD3 reinforcement learning for robot arms, over ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",  # nodes run on their ROS distribution's Python: 3.10 on Humble, 3.12 on Jazzy
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "report/*.jinja"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *((f"share/{NAME}/{pattern.rpartition('/')[0]}", sorted(glob(pattern))) for pattern in SHARED),
    ],
    # Never rclpy: its wheels would shadow a real ROS installation.
    # Each range ends at versions that the suite has passed on: those in requirements/lowest.txt and versions.txt.
    install_requires=[
        "gymnasium>=1.2,<1.5",
        "gymnasium-robotics>=1.4.2,<1.5",
        # Before 3.10, a round peg meets false forces of kilonewtons. MuJoCo 4 needs Python 3.11.
        "mujoco>=3.10,<4.3",
        "numpy>=2.0,<2.7",
        "pin>=4.1,<4.2",
        "pydantic>=2.7,<2.15",
        "pyyaml>=6.0.1,<6.1",
        "rich>=13.7,<16",
        "rosbags>=0.11,<0.12",
        "safetensors>=0.4.5,<0.9",
        "tensorboardX>=2.6.4,<2.7",  # training/metrics.py uses its record writer
        "torch>=2.13,<2.17",  # agent/ calls its private kernels
        "xacro>=2.1,<2.3",  # scene/macros.py replaces its private `$(find)`
    ],
    extras_require={
        "arms": ["example-robot-data"],
        # colcon's --symlink-install needs setuptools below 80, and that needs a newer packaging than apt's.
        "colcon": ["colcon-common-extensions", "packaging>=24.2", "setuptools>=77.0.3,<80"],
        # apt's builds of older ones are for numpy 1, and would count as installed.
        "meshes": [
            "cascadio>=0.1.1",
            "lxml",
            "manifold3d>=4.0",
            "networkx",
            "scipy>=1.13",
            "shapely>=2.0.4",
            "trimesh>=4.6",
        ],
        "report": ["jinja2", "matplotlib>=3.9"],
        "video": ["imageio", "imageio-ffmpeg"],
        "onnx": ["onnx", "onnxscript"],
        "ray": ["ray"],
        "benchmark": ["panda-gym==3.0.7", "psutil", "sbx-rl==0.28.0", "stable-baselines3==2.9.2"],
        "test": ["hypothesis", "onnxruntime", "psutil", "pytest"],
    },
    entry_points={
        "console_scripts": [
            f"temd3 = {NAME}.cli.main:main",
            *(f"{node} = {NAME}.ros.main:{node}" for node in NODES),
        ]
    },
    zip_safe=False,
)
