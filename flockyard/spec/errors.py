"""The one error that users see without a traceback."""


class UserError(Exception):
    """Something that the user can put right. The message says what, where and how."""
