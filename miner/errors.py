"""Which errors are the user's to fix, and which are bugs."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the cause. Any other ValueError is a bug."""
