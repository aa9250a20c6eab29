"""Rewrites from one kernel to an equivalent one."""
