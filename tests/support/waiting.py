import time


def wait_for(condition, what="the condition", timeout=180):
    """Returns the condition's first true value. The limit only ends a test that hangs."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value
