"""Backs a server up and restores it. It runs in the command's process, apart from the control socket's listener."""
