"""From a file to its text."""

from pathlib import Path

from rainfront.errors import InputError, TooLargeError

MAX_TEXT_BYTES = 256 * 2**20

_HEAD_LENGTH = 16


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise TooLargeError(f"more than {MAX_TEXT_BYTES >> 20} MiB; split the file")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def decode(content: bytes, encoding: str) -> str:
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
        if "\0" not in text[:_HEAD_LENGTH]:
            return text
    except UnicodeError:
        pass
    raise InputError(
        f"unsupported format, or text that is not {encoding.upper()}; "
        'set encoding, such as "latin-1", "gbk" or "utf-16"'
    )
