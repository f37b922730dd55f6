import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusters import shell
from clusters.errors import CommandInterrupted
from clusters.transports.local import LocalTransport

AWKWARD = st.text("'\"\\$`!#\r\n\t *~{}();\x01\x7fé")
ANY = st.text(st.characters(codec="utf-8", exclude_characters="\0"))


@settings(deadline=None, derandomize=True, database=None)
@given(st.lists(AWKWARD | ANY, min_size=1))
def test_quoted_words_survive_bash(words):
    line = shell.join(words)
    printed = shell.run(LocalTransport(), f"printf '%s\\0' {line}").stdout
    assert printed.decode().split("\0")[:-1] == words
    assert "\r" not in line
    assert "\n#" not in line


def test_an_empty_script_succeeds():
    assert shell.run(LocalTransport(), "# nothing") == shell.Result(0, b"", b"")


def test_a_killed_shell_is_not_taken_for_a_result():
    with pytest.raises(CommandInterrupted, match="ended before"):
        shell.run(LocalTransport(), "kill -9 $$")
