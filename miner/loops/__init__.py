"""What any training loop uses to mine, record and obey: a user's own, and the built-in one."""
