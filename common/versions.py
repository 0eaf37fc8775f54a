"""The version of the format in which runs and models are saved."""

from common.errors import InputError

FORMAT_VERSION = 3


def check_format(version: object, what: str) -> int:
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{what} has no valid format version.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{what} is in format {version}, and this gzsl reads up to {FORMAT_VERSION}. "
            "Upgrade gzsl to open it."
        )
    return version
