"""From a file to its text."""

from pathlib import Path

from rainfront.errors import InputError, TooLargeError

MAX_TEXT_BYTES = 256 * 2**20


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise TooLargeError(f"more than {MAX_TEXT_BYTES >> 20} MiB; split the file")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def decode(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(
            f"unsupported format, or text that is not {encoding.upper()}; "
            'set encoding, such as "cp1252", "gbk" or "utf-16"'
        ) from None
