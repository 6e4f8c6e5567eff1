#!/usr/bin/env python3
"""Publishes a table of prices, and changes one each time a line is typed. It needs pyfabsync.

Run: publisher.py [HOST:PORT [KEY_FILE [HOW_MANY_PRICES]]]
"""

import array
import sys

import pyfabsync


def publish(address: str = "127.0.0.1", key_file: str | None = None,
            count: str = "1000000") -> None:
    try:
        prices = array.array("q", [0]) * int(count)
    except (ValueError, OverflowError, MemoryError):
        prices = array.array("q")
    if not prices:
        sys.exit(f"publisher.py: cannot hold {count} prices")

    with pyfabsync.Server(address, key_file=key_file) as server:
        dataset = server.publish("prices", prices)
        print(f"listening on {server.address}", flush=True)
        for i, _ in enumerate(sys.stdin):
            item = i * 7919 % len(prices)
            # Announce the range, write, and commit. Replicas see all of a commit or none of it.
            dataset.will_write(item * prices.itemsize, prices.itemsize)
            prices[item] += 100
            print(f"version {dataset.commit()}: item {item} went up", flush=True)


if __name__ == "__main__":
    try:
        publish(*sys.argv[1:4])
    except pyfabsync.Error as error:
        sys.exit(f"publisher.py: {error}")
    except KeyboardInterrupt:
        pass
