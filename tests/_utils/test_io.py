"""Writing one file atomically."""

import errno
import os

import pytest

from branchlab._utils.io import write_atomically
from branchlab.errors import OutputError


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
@pytest.mark.parametrize("mode", [0o600, 0o444, 0o664])
def test_replaced_file_keeps_its_mode_and_is_never_more_readable(tmp_path, mode):
    path = tmp_path / "figure.png"
    path.touch()
    default_mode = path.stat().st_mode
    path.chmod(mode)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert temporary_path.stat().st_mode & 0o077 & ~mode == 0
    with write_atomically(tmp_path / "other.png") as temporary_path:
        temporary_path.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)
    assert (tmp_path / "other.png").stat().st_mode == default_mode


def test_full_disk_is_an_output_error_and_keeps_the_old_file(tmp_path):
    (tmp_path / "figure.png").write_text("old")
    with (
        pytest.raises(OutputError, match=r"figure\.png: No space"),
        write_atomically(tmp_path / "figure.png"),
    ):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"figure.png": "old"}
