from loguru import logger

from controller.service import logs


def test_the_diary_is_rotated_and_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "FILE_BYTES", 200)
    with logs.logging_to(tmp_path / "serve.log"):
        for number in range(100):
            logger.info("line {}", number)
    assert len(list(tmp_path.iterdir())) == 1 + logs.FILES_KEPT
    assert (tmp_path / "serve.log").read_text().endswith("line 99\n")


def test_it_holds_neither_control_characters_nor_variables(tmp_path):
    token = "-".join(["s3", "cret"])
    with logs.logging_to(tmp_path / "serve.log"), logger.catch():
        logger.warning("{}", "a\x1b[2J\nforged <red>")
        raise ValueError(len(token))
    text = (tmp_path / "serve.log").read_text()
    assert r"a\x1b[2J\nforged <red>" in text
    assert "ValueError" in text
    assert token not in text
