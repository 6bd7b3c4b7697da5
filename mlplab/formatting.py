"""Wording that every layer needs."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def disk_trouble(error: OSError) -> str:
    return f"Cannot use {error.filename or 'the disk'}: {error.strerror or error}."
