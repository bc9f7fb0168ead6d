"""Asks the service at a port without a pause, until SIGTERM, and prints each new answer."""

import http.client
import signal
import sys
import threading

stopped = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopped.set())
answers: list[str] = []
requests = failures = 0
while not stopped.wait(0.002):
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=30)
    try:
        connection.request("GET", "/")
        answer = connection.getresponse().read().decode()
        if answer not in answers:
            answers.append(answer)
            print(answer, flush=True)
    except (OSError, http.client.HTTPException):
        failures += bool(answers)  # Before its first answer, the service is still starting.
    finally:
        connection.close()
    requests += bool(answers)
print(f"{requests} requests, {failures} failed")
