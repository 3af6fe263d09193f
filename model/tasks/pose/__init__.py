"""A face's rotation and box, and whether it is one."""
