"""What any training loop uses to mine, to record and to be steered: a user's own, and the built-in one."""
