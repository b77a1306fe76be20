"""Runs as a script, in Chromium's own network: hands the service a port there, then becomes Chromium."""

import os
import socket
import sys

if __name__ == "__main__":
    meeting_place, program, *arguments = sys.argv[1:]
    listener, service = socket.create_server(("127.0.0.1", 0)), socket.socket(socket.AF_UNIX)
    service.connect(meeting_place)
    socket.send_fds(service, [b"."], [listener.fileno()])
    os.execv(program, [program, *arguments])
