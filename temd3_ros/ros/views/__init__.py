"""What rviz and rqt show."""
