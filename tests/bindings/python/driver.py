"""The Python end of the tests across languages.

Usage: driver.py publish COUNT | follow SOURCE LAST_VERSION | first-copy SOURCE
"""

import sys
import time

import numpy
import pyfabsync

NUMBER = numpy.dtype("<i8")
ROUNDS = 1000


def publish(count: str) -> None:
    numbers = numpy.arange(int(count), dtype=NUMBER)
    with pyfabsync.Server("127.0.0.1:0") as server:
        dataset = server.publish("numbers", numbers)
        print(server.address, flush=True)
        for line in sys.stdin:
            index, value = map(int, line.split())
            dataset.write(index * NUMBER.itemsize, numpy.array(value, NUMBER))
            print(dataset.commit(), flush=True)


def follow(source: str, last_version: str) -> None:
    with pyfabsync.Replica(source) as replica:
        for view in replica:
            numbers = numpy.frombuffer(view.data, NUMBER)
            print(view.version, len(numbers), numbers.sum(), flush=True)
            if view.version >= int(last_version):
                return


def first_copy(source: str) -> None:
    pyfabsync.init()
    began = time.perf_counter_ns()
    with pyfabsync.Replica(source) as replica:
        with replica.acquire() as view:
            copy_ns = time.perf_counter_ns() - began
        began = time.perf_counter_ns()
        for _ in range(ROUNDS):
            with replica.acquire() as view:
                last = numpy.frombuffer(view.data, NUMBER)[-1]
        print(view.size, copy_ns, (time.perf_counter_ns() - began) // ROUNDS, last, flush=True)


def main() -> None:
    try:
        match sys.argv[1:]:
            case ["publish", count]:
                publish(count)
            case ["follow", source, last_version]:
                follow(source, last_version)
            case ["first-copy", source]:
                first_copy(source)
            case _:
                sys.exit(__doc__)
    except (pyfabsync.Error, ValueError) as error:
        sys.exit(f"driver.py: {error}")


if __name__ == "__main__":
    main()
