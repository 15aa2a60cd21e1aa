"""The nodes. Nothing outside this package imports rclpy."""
