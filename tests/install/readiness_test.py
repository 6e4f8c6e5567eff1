"""serve and peer tell a service manager when they are ready. Run it in a build folder."""

import os
import socket
import subprocess
import tempfile
import unittest

SERVERS = [["serve", __file__], ["peer"]]


class Readiness(unittest.TestCase):
    def start(self, command, name):
        server = self.enterContext(subprocess.Popen(
            ["./fabsync", *command, "--quiet"], env={**os.environ, "NOTIFY_SOCKET": name}, text=True,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        self.addCleanup(server.terminate)
        return server

    def manager(self, abstract):
        """A socket like systemd's, and its name."""
        path = self.enterContext(tempfile.TemporaryDirectory()) + "/notify"
        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind("\0" + path if abstract else path)
        manager.settimeout(120)
        return manager, "@" + path if abstract else path

    def test_the_port_is_open_once_the_manager_is_told(self):
        for command, abstract in zip(SERVERS, (False, True)):
            manager, name = self.manager(abstract)
            server = self.start([*command, "--listen", "127.0.0.1:0"], name)
            message = manager.recv(1000).decode()
            socket.create_connection(("127.0.0.1", int(message.rsplit(":", 1)[1])), 120).close()
            self.assertEqual(message, "READY=1\nSTATUS=" + server.stdout.readline())

    def test_a_server_that_fails_to_start_is_not_ready(self):
        manager, name = self.manager(False)
        server = self.start(["serve", name + "-missing", "--listen", "127.0.0.1:0"], name)
        self.assertEqual(server.wait(120), 2)
        manager.setblocking(False)
        self.assertRaises(BlockingIOError, manager.recv, 1000)

    def test_a_socket_that_cannot_be_used_is_reported_and_the_server_goes_on(self):
        missing = self.manager(False)[1] + "-missing"
        for name in missing, missing + "x" * 200, "relative":
            server = self.start([*SERVERS[0], "--listen", "127.0.0.1:0"], name)
            self.assertIn("check NOTIFY_SOCKET", server.stderr.readline())
            listing = subprocess.check_output(
                ["./fabsync", "ls", server.stdout.readline().split()[-1], "--timeout", "100"], text=True)
            self.assertEqual(listing, "readiness_test.py\n")


unittest.main()
