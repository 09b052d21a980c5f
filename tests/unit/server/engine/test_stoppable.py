import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from catalog.errors import StatementError
from server.engine.stoppable import Stoppable


def test_work_that_swallows_a_stop_is_ended_by_the_next():
    """The same happens when the interrupt lands in a finalizer."""
    stoppable, give_up = Stoppable(), threading.Event()

    def spin():
        while not give_up.is_set():
            time.sleep(0.001)

    def work():
        with suppress(BaseException):
            spin()
        spin()

    with ThreadPoolExecutor() as pool:
        running = pool.submit(stoppable.run, work)
        for _ in range(1000):
            stoppable.stop()
            if wait([running], 0.01).done:
                break
        give_up.set()
    assert running.exception().sqlstate == "57014"


def test_no_stop_lands_after_the_work():
    stoppable = Stoppable()

    def count_stops():
        stops = 0
        while stops < 100:
            try:
                stoppable.run(lambda: time.sleep(0))
            except StatementError:
                stops += 1
            time.sleep(0)
        return stops

    with ThreadPoolExecutor() as pool:
        running = pool.submit(count_stops)
        while not running.done():
            stoppable.stop()
            time.sleep(0)
    assert running.result() == 100
