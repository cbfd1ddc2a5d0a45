import pytest

from tests.service.serving import Process, Thread


@pytest.fixture
def serve(world):
    """Starts `plugkeep serve` as a real process. It must end cleanly, with no traceback."""
    started = []

    def start(*args):
        started.append(Process(world, *args))
        return started[-1]

    yield start
    for process in started:
        if process.popen.poll() is None:
            assert process.stop() == 0
        assert "Traceback" not in process.diary


@pytest.fixture
def embed(world):
    """Runs the service in this process, where a test can play a fault or a part."""
    started = []

    def start(**options):
        started.append(Thread(world, **options))
        return started[-1].service

    yield start
    for thread in started:
        thread.stop()
