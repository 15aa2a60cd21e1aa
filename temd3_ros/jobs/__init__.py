"""Which nodes a job needs. The launch files and the `temd3` command only start these lists."""
