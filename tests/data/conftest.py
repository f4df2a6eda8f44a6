import pytest

from fuzzrec import FuzzrecError, read


@pytest.fixture
def file(tmp_path):
    """Write text or bytes to a file. In text, ` / ` separates lines."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.replace(" / ", "\n").encode())
        return path

    return write


@pytest.fixture
def rows(file):
    """The ratings in some text."""
    return lambda content, **options: read(file(content), **options).frame().rows()


@pytest.fixture
def refusal():
    """The one line with which a call is refused, as a command would print it."""

    def message(call, *arguments, **options):
        with pytest.raises(FuzzrecError) as error:
            call(*arguments, **options)
        assert "\n" not in str(error.value)
        return error.value.for_command

    return message
