import pytest

from qventure.runs.atomic import replacing


def test_a_failed_write_leaves_the_old_file_and_no_scratch(tmp_path):
    path = tmp_path / "agent"
    path.write_text("old")

    def fill_the_disk():
        with replacing(path) as scratch:
            scratch.write_text("half of the n")
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        fill_the_disk()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
